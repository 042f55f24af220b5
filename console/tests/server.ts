// The built program, serving simulated cards, and the people who use it.

import { execFileSync, spawn, spawnSync, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { test as base, expect, type Page } from "@playwright/test";
import { goWithin } from "./reader";

/** Numbers that no account has. */
export const [ada, bob] = [61001, 61002];

const twoCards = 'cpus = 16\nmemory = "64GiB"\n[[cards]]\nmodel = "nvidia-a100-40gb"\ncount = 2';

function openFolder(): string {
  const folder = mkdtempSync("/tmp/tranche-");
  chmodSync(folder, 0o755);
  return folder;
}

export async function freePort(): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

export class Server {
  readonly folder = openFolder();
  readonly url: string;
  private process?: ChildProcess;

  constructor(
    private readonly program: string,
    private readonly port: number,
  ) {
    this.url = `http://127.0.0.1:${port}`;
  }

  async start({ cards = twoCards, config = "" } = {}): Promise<void> {
    writeFileSync(join(this.folder, "cards.toml"), cards);
    writeFileSync(join(this.folder, "config.toml"), config);
    const flags = `serve --state-dir state --demo cards.toml --config config.toml --listen 127.0.0.1:${this.port}`;
    const started = (this.process = spawn(this.program, flags.split(" "), {
      cwd: this.folder,
      stdio: ["ignore", "ignore", "pipe"],
    }));
    let said = "";
    await new Promise<void>((resolve, reject) => {
      started.on("exit", () => reject(new Error(said)));
      started.stderr.on(
        "data",
        (text) => (said += String(text)).includes(" serving ") && resolve(),
      );
    });
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (this.process?.kill(signal)) await once(this.process, "exit");
  }

  /** What `tranche --json` prints for that user. A string is split at its spaces. */
  as<Printed = { id: string }>(uid: number, command: string | string[]): Printed {
    const words = typeof command === "string" ? command.split(" ") : command;
    const env = {
      PATH: "/usr/bin:/bin",
      HOME: "/",
      TRANCHE_SERVER: `unix:${this.folder}/state/tranche.sock`,
    };
    const done = spawnSync(this.program, ["--json", ...words], {
      uid,
      gid: uid,
      env,
      cwd: "/",
      encoding: "utf8",
    });
    expect(done.status, done.stdout + done.stderr).toBe(0);
    return JSON.parse(done.stdout) as Printed;
  }

  /** What `tranche` prints for root. */
  screen(command: string): string {
    const server = `--server unix:${this.folder}/state/tranche.sock`;
    return execFileSync(this.program, `${server} ${command}`.split(" "), { encoding: "utf8" });
  }

  /** `tranche` for somebody who has only what `tranche login` has saved. */
  startOnLaptop(words: string[]) {
    return spawn(this.program, words, { env: { HOME: join(this.folder, "laptop") } });
  }

  breakCard(index: number, how: string): void {
    writeFileSync(`${this.folder}/state/demo/state/faults/${index}`, how);
  }

  admin(...commands: string[]): void {
    for (const command of commands) this.as(0, command);
  }

  linkFor(uid: number): string {
    return this.as<{ url: string }>(uid, "console").url;
  }

  /** By the link that the user gets from `tranche console`. */
  async signIn(page: Page, uid: number, path = ""): Promise<void> {
    await page.goto(this.linkFor(uid));
    await expect(page.getByRole("heading", { name: "Fleet" })).toBeVisible();
    if (path) await goWithin(page, `#/${path}`);
  }

  /** Jobs and instances outlive a server, so they are ended first. */
  async close(): Promise<void> {
    if (this.process) {
      if (this.process.signalCode) await this.start();
      for (const { id } of this.as<{ id: string }[]>(0, "instance list"))
        this.admin(`instance stop --now ${id}`);
      const jobs = this.as<{ id: string }[]>(0, "ps").map(({ id }) => id);
      if (jobs.length > 0) this.as(0, ["cancel", "--now", ...jobs]);
      await this.stop();
    }
    rmSync(this.folder, { recursive: true });
  }
}

export const test = base.extend<{ server: Server }, { program: string }>({
  // A copy that every user can reach, wherever the checkout is.
  program: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from it.
    async ({}, provide) => {
      const prefix = openFolder();
      for (const part of ["bin", "lib"])
        cpSync(new URL(`../../build/release/${part}`, import.meta.url), join(prefix, part), {
          recursive: true,
        });
      spawnSync("chmod", ["-R", "755", prefix]);
      await provide(join(prefix, "bin/tranche"));
      rmSync(prefix, { recursive: true });
    },
    { scope: "worker" },
  ],
  server: async ({ program }, provide) => {
    const server = new Server(program, await freePort());
    await provide(server);
    await server.close();
  },
  // No test may have a script fail, break the policy, or reach beyond loopback.
  page: async ({ page }, provide) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) =>
        message.text().includes("Content Security Policy") && faults.push(message.text()),
    );
    page.on(
      "request",
      (request) =>
        /^(data:|(blob:)?https?:\/\/127\.0\.0\.1:)/.test(request.url()) ||
        faults.push(request.url()),
    );
    await provide(page);
    expect(faults).toEqual([]);
  },
});
