import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const chromium =
  process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();

export default defineConfig({
  projects: [
    { name: "tests", testDir: "tests" },
    { name: "cluster", testDir: "cluster" },
    { name: "bench", testDir: "bench" },
  ],
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 240_000,
  expect: { timeout: 30_000 },
  use: {
    actionTimeout: 30_000,
    viewport: { width: 1440, height: 860 },
    launchOptions: { executablePath: chromium, args: ["--disable-quic"] },
  },
});
