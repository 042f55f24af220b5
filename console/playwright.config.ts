import { spawnSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const found = (program: string) =>
  spawnSync("which", [program], { encoding: "utf8" }).stdout.trim();
const chromium = process.env.CHROMIUM ?? found("chromium");

export default defineConfig({
  projects: [
    { name: "tests", testDir: "tests" },
    {
      name: "firefox",
      testDir: "tests",
      grep: /@main/,
      // The system's own Firefox, through WebDriver BiDi.
      use: {
        browserName: "firefox",
        channel: "moz-firefox",
        launchOptions: { executablePath: process.env.FIREFOX ?? found("firefox-esr") },
      },
    },
    { name: "jupyter", testDir: "jupyter" },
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
