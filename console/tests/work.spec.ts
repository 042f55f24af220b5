import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, type Page, type Route } from "@playwright/test";
import type { Job } from "../src/api/types";
import { answer, button, fillIn, outlook, size, stateOn, visit } from "./reader";
import { ada, freePort, test } from "./server";

async function type(page: Page, line: string) {
  await page.keyboard.type(`${line}\n`);
}

test("launch a job, watch it, enter it, pause it and cancel it @main", async ({ server, page }) => {
  await server.start();
  server.admin("price set nvidia-a100-40gb 4");
  await server.signIn(page, ada);
  await fillIn(
    page,
    String.raw`printf '1%%\r\033[1m100%%\033[0m ü\n'; gpu-work 5GiB 10m`,
    "a100-40gb.1of4",
  );
  await expect(outlook(page)).toContainText("It starts at once");
  await expect(outlook(page)).toContainText("Price1 credit/h");
  await expect(outlook(page)).toContainText("Quota left2 of 2 GPUs");
  await button(page, "Launch job").click();

  await expect(stateOn(page)).toHaveText("running");
  const log = page.getByRole("log");
  await expect(log).toHaveText(/^100% ü/);
  const seen = await log.innerText();
  await expect.poll(async () => (await log.innerText()).length).toBeGreaterThan(seen.length);
  await expect(page.getByRole("img", { name: /^Memory: 5.5 GiB of/ })).toBeVisible();

  await button(page, "Open a terminal").click();
  const screen = page.locator(".xterm-rows");
  await expect(screen).toContainText("$");
  await type(page, "echo uid=$(id -u) $(nvidia-smi -L | wc -l) card; stty size");
  await expect(screen).toContainText(`uid=${ada} 1 card`);
  await expect(screen).toContainText(/card\s*\d\d 1\d\d/);
  // What vim asks a terminal as it starts.
  await type(page, String.raw`printf '\033[?12$p'; read -r reply; echo answered$?`);
  await expect(screen).toContainText("[?12;1$y");
  await type(page, "");
  await expect(screen).toContainText("answered0");

  await type(page, "kept=through; echo set$?");
  await expect(screen).toContainText("set0");
  await button(page, "Pause").click();
  await expect(stateOn(page)).toHaveText("suspended");
  await button(page, "Resume").click();
  await expect(stateOn(page)).toHaveText("running");
  await screen.click({ force: true });
  await type(page, "echo $kept-the-pause; exit");
  await expect(screen).toContainText("through-the-pause");
  await expect(page.getByText("The shell has ended")).toBeVisible();

  server.breakCard(server.as<Job>(ada, "show job-1").devices[0]?.index ?? 0, "checkpoint-fails");
  await button(page, "Pause").click();
  await expect(page.getByText("It could not be paused")).toContainText("refused to checkpoint");
  await answer(page, "Cancel");
  await expect(stateOn(page)).toHaveText("cancelled");
});

test("a model chooses the size, and the command to copy does the same", async ({
  server,
  page,
  program,
}) => {
  await server.start();
  await server.signIn(page, 0, "launch");
  const shapes = JSON.parse(readFileSync("../tests/model_shapes.json", "utf8")) as Record<
    string,
    { config: object }
  >;
  await page.getByRole("radio", { name: "By model" }).check();
  const file = (name: string, content: unknown) => ({
    name,
    mimeType: "application/json",
    buffer: Buffer.from(JSON.stringify(content)),
  });
  const config = file("config.json", shapes["Llama-3.1-8B"]?.config);
  const quantiser = file("hf_quant_config.json", { quantization: { quant_algo: "NVFP4" } });
  await page.getByLabel("config.json").setInputFiles([quantiser, config]);
  await page.getByLabel("Use", { exact: true }).selectOption("QLoRA");
  await page.getByLabel("Gradient checkpointing").selectOption("On");
  await button(page, "Estimate").click();
  await expect(page.getByText(/parameters in NVFP4: .* activations/)).toBeVisible();
  await expect(size(page, "a100-40gb.1of2")).toBeChecked();

  await page.getByLabel("config.json").setInputFiles(config);
  await page.getByLabel("Use", { exact: true }).selectOption("Inference");
  await button(page, "Estimate").click();
  await expect(page.getByText(/parameters in bf16: .* prefill/)).toBeVisible();
  await expect(size(page, "a100-40gb.1of2")).toBeChecked();
  await page.getByLabel("Weights").selectOption("int4");
  await button(page, "Estimate").click();
  await expect(size(page, "a100-40gb.1of4")).toBeChecked();

  await page.getByLabel("Command").fill(`source /dev/null && echo "it's $((6 * 7))"`);
  await page.getByLabel("Name").fill("a name");
  const copied = await outlook(page).locator("code").innerText();
  await button(page, "Launch job").click();
  await expect(page.getByRole("log")).toHaveText("it's 42");
  execSync(copied, {
    env: {
      PATH: dirname(program),
      TRANCHE_SERVER: `unix:${server.folder}/state/tranche.sock`,
    },
    stdio: "pipe",
  });
  const [first, second] = ["job-1", "job-2"].map((id) => {
    const { name, command, directory, request } = server.as<Record<string, unknown>>(
      0,
      `show ${id}`,
    );
    return { name, command, directory, request };
  });
  expect(second).toEqual(first);
});

test("a job waits at its project's quota, says why, and starts when it can @main", async ({
  server,
  page,
}) => {
  await server.start();
  server.admin("project create vision --quota 1", `project add-member vision ${ada}`);
  const holder = server.as(ada, "run -d -- sleep 600").id;
  await server.signIn(page, ada);
  await fillIn(page, "echo at last", "a100-40gb.x2");
  await expect(outlook(page).getByRole("alert")).toContainText(/"vision".* 1 GPU/);
  await size(page, "a100-40gb.x1").check();
  await expect(outlook(page)).toContainText("It will wait");
  await expect(outlook(page)).toContainText("Quota left0 of 1 GPU");
  await button(page, "Launch job").click();
  await expect(stateOn(page)).toHaveText("queued");
  await expect(page.getByRole("status")).toContainText('project "vision" holds 1 of its 1');
  server.as(ada, `cancel ${holder}`);
  await expect(page.getByRole("log")).toHaveText("at last");

  await page.getByRole("link", { name: "Jobs" }).click();
  await expect(page.getByRole("row")).toHaveCount(3);
  await page.getByLabel("State").selectOption("cancelled");
  await expect(page.getByRole("row")).toHaveText([/Job/, new RegExp(holder)]);
  await page.getByLabel("Find").fill("no such words");
  await page.reload();
  await expect(page.getByText("No job matches.")).toBeVisible();
});

test("work stops when credits run out, and the usage is exported", async ({ server, page }) => {
  await server.start();
  server.admin("price set nvidia-a100-40gb 3600", "credits grant default 4");
  await server.signIn(page, ada);
  await fillIn(page, "gpu-work 1GiB 10m", "a100-40gb.x1");
  await expect(outlook(page)).toContainText("Credits left4, about 4s with this");
  await button(page, "Launch job").click();
  await expect(stateOn(page)).toHaveText("suspended");
  await expect(page.getByRole("status")).toContainText("credits");
  await fillIn(page, "true", "a100-40gb.x1");
  await expect(outlook(page).getByRole("alert")).toContainText("credits");

  await page.goto(`${server.url}/#/projects/default`);
  await expect(page.getByRole("img", { name: /^Credits over time/ })).toBeVisible();
  const download = page.waitForEvent("download");
  await button(page, "Export CSV").click();
  const [row] = server.as<Record<string, string | number | null>[]>(ada, "usage");
  const columns =
    "day,project,user,model,gpu_hours,used_gpu_hours,busy_percent,reserved_gpu_hours,credits,memory_gpu_hours,busy_gpu_hours";
  expect(readFileSync(await (await download).path(), "utf8")).toBe(
    `${columns}\n${columns
      .split(",")
      .map((key) => row?.[key])
      .join()}\n`,
  );
});

test("an instance gets a GPU, is resized, and opens its web port", async ({
  server,
  page,
  browser,
}) => {
  await server.start();
  await server.signIn(page, ada, "launch?kind=instance");
  await page.getByLabel("Name").fill("dev");
  await page
    .getByLabel("Command")
    .fill("python3 -m http.server 8888 --bind 127.0.0.1 --directory /usr");
  await expect(outlook(page)).toContainText("It starts at once");
  await button(page, "Launch instance").click();
  await expect(stateOn(page)).toHaveText("running");

  await page.getByRole("link", { name: "Flexible GPUs" }).click();
  await answer(page, "Allocate", { Model: "nvidia-a100-40gb", Memory: "10 GB" });
  const step = page.locator("[aria-current=step]");
  await expect(step).toHaveText("allocated");
  await answer(page, "Attach");
  await expect(step).toHaveText("attaching");
  await expect(page.getByRole("status")).toContainText("It waits for dev to stop");
  await answer(page, "Restart dev");
  await expect(step).toHaveText("attached");
  await page.getByRole("link", { name: "dev" }).click();
  await button(page, "Open a terminal").click();
  await expect(page.locator(".xterm-rows")).toContainText("$");
  await type(page, "nvidia-smi --query-gpu=memory.total --format=csv");
  await expect(page.locator(".xterm-rows")).toContainText("10240 MiB");

  await type(page, "until curl -s localhost:8888 >/dev/null; do sleep 0.1; done; echo up$?");
  await expect(page.locator(".xterm-rows")).toContainText("up0");
  const opened = page.context().waitForEvent("page");
  await button(page, "Open").click();
  const port = await opened;
  await port.getByRole("link", { name: "share/" }).click();
  await expect(port.getByRole("heading")).toHaveText("Directory listing for /share/");
  expect(new URL(port.url()).hostname).toMatch(/\.localhost$/);
  const stranger = await browser.newPage();
  expect((await stranger.goto(port.url()))?.status()).toBe(403);
  const link = await page.getByRole("link", { name: "If no tab opened" }).getAttribute("href");
  for (const late of [stranger, port]) expect((await late.goto(link ?? ""))?.status()).toBe(403);

  await page.bringToFront();
  await button(page, "Detach").click();
  await expect(step).toHaveText("detaching");
  await answer(page, "Stop");
  await expect(stateOn(page)).toHaveText("stopped");
  await answer(page, "Resize", { "New size": "a100-40gb.x1" });
  await button(page, "Start").click();
  await expect(page.getByText("dev is using it")).toBeVisible();
  await button(page, "Pause").click();
  await expect(page.getByRole("article")).toContainText("while unused");
  await page.getByRole("link", { name: "Flexible GPUs" }).click();
  await answer(page, "Release");
  await expect(page.getByRole("article")).toHaveText([/whole card/]);
});

test("a launch whose answer is lost is sent again, and makes one job", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, ada);
  await fillIn(page, "sleep 99", "a100-40gb.1of4");
  let launches = 0;
  await page.route("**/v1/jobs", async (route) => {
    if (route.request().method() !== "POST" || ++launches > 1) return route.continue();
    await route.fetch();
    return route.abort("connectionreset");
  });
  await button(page, "Launch job").click();
  await expect(stateOn(page)).toHaveText("running");
  expect([launches, server.as<Job[]>(0, "ps").length]).toEqual([2, 1]);
});

test("the fleet follows events, loses the server and gets it back", async ({ server, page }) => {
  const cards = '[[cards]]\nmodel = "nvidia-a100-40gb"\nmig = "auto"';
  await server.start({ cards });
  await server.signIn(page, ada);
  server.as(ada, "run -d --name first --mig 3g.20gb -- sleep 600");
  const piece = page.locator(".piece", { hasText: "first" });
  await expect(piece).toHaveAttribute("style", /left: 50%; width: 50%/);
  expect(server.as(ada, "show first")).toMatchObject({ devices: [{ start: 4 }] });

  await server.stop("SIGKILL");
  await expect(page.getByRole("alert")).toContainText("The server does not answer");
  await expect(piece).toBeVisible();
  await server.start({ cards });
  server.as(ada, "run -d --name second --mig 1g.5gb -- sleep 600");
  await expect(page.locator(".piece", { hasText: "second" })).toHaveAttribute(
    "style",
    /width: 12.5%/,
  );
  await expect(page.getByRole("alert")).toBeHidden();
  // As in a quota, and not as it is drawn.
  const { allocated } = server.as<{ allocated: number }>(ada, "project show default");
  expect(allocated).toBe(0.642);
  await expect(page.getByRole("main")).toContainText(/Allocated\s*0.642/);
});

test("an answer that comes late moves nobody, and a refusal is never lost", async ({
  server,
  page,
}) => {
  await server.start();
  await server.signIn(page, ada);
  const launchAndLeave = async (time: string, meanwhile?: string) => {
    const held = new Promise<Route>((hold) => void page.route("**/v1/jobs", hold, { times: 1 }));
    await fillIn(page, "true", "a100-40gb.x1");
    await page.getByLabel("Time limit").fill(time);
    await button(page, "Launch job").click();
    const request = await held;
    await visit(page, "Jobs");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Jobs");
    if (meanwhile) server.admin(meanwhile);
    await request.continue();
  };
  await launchAndLeave("1h");
  await expect(page.getByRole("row").last()).toContainText("succeeded");
  await expect(page).toHaveURL(/#\/jobs$/);
  await launchAndLeave("2h", "project set default --max-time 1h");
  await expect(page.getByRole("dialog", { name: "Launch: refused" })).toContainText(
    "may run for 1h",
  );
  await page.keyboard.press("Escape");

  // The stop completes the step, and another instance takes the port before the start.
  const port = `--publish 127.0.0.1:${await freePort()}:80`;
  server.as(ada, `instance create dev ${port}`);
  server.as(ada, `instance create other ${port} --stopped`);
  server.as(ada, `gpu attach ${server.as(ada, "gpu allocate --model nvidia-a100-40gb").id} dev`);
  await page.route("**/v1/instances/*/start", (route) => {
    server.as(ada, "instance start other");
    return route.continue();
  });
  await page.getByRole("link", { name: "Flexible GPUs" }).click();
  await answer(page, "Restart dev");
  await expect(page.locator("[aria-current=step]")).toHaveText("attached");
  await expect(page.getByRole("dialog", { name: "Start: refused" })).toContainText("port");
});

test("a name that is markup stays text", async ({ server, page }) => {
  await server.start();
  const name = "<img src=x onerror=document.title='run'>";
  const { id } = server.as(ada, [
    "run",
    "-d",
    "--name",
    name,
    "--",
    "sh",
    "-c",
    `echo "${name}"; sleep 600`,
  ]);
  await server.signIn(page, 0);
  for (const path of ["", "jobs", "audit", `jobs/${id}`]) {
    await page.goto(`${server.url}/#/${path}`);
    await expect(page.getByRole("main")).toContainText(name);
    await expect(page.getByRole("main").locator("img")).toHaveCount(0);
  }
  await expect(page.getByRole("log")).toHaveText(name);
  await expect(page).toHaveTitle(`${name} · Tranche`);
});

test("the keyboard alone launches a job @main", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, ada, "launch");
  const tabTo = async (target: ReturnType<typeof size>) => {
    await expect(target).toBeAttached();
    for (
      let presses = 0;
      presses < 30 && !(await target.evaluate((it) => it === document.activeElement));
      presses++
    )
      await page.keyboard.press("Tab");
    await expect(target).toBeFocused();
  };
  await tabTo(page.getByLabel("Command"));
  await page.keyboard.type("echo typed");
  await tabTo(page.getByRole("group").getByRole("radio").first());
  await page.keyboard.press("Space");
  await tabTo(button(page, "Launch job"));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("log")).toHaveText("typed");
});
