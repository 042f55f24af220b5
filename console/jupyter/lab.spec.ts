// A real JupyterLab, from the conda environment in JUPYTER, behind a web port under TLS.

import { execFileSync } from "node:child_process";
import { chownSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { button, stateOn } from "../tests/reader";
import { ada, test } from "../tests/server";

test.use({ ignoreHTTPSErrors: true });

test("a notebook's kernel answers over its WebSocket, in the instance's share", async ({
  server,
  page,
}) => {
  const { folder } = server;
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", `${request} -out tls.pem -keyout tls.key`.split(" "), {
    cwd: folder,
    stdio: "pipe",
  });
  await server.start({
    config: `tls = {certificate = "${folder}/tls.pem", key = "${folder}/tls.key"}`,
  });
  // Where the instance's user can reach it, wherever the checkout is.
  const [conda, home] = [`${folder}/conda`, `${folder}/home`];
  execFileSync("cp", ["-a", "--reflink=auto", process.env.JUPYTER ?? "", conda]);
  const kernel = `${conda}/share/jupyter/kernels/python3/kernel.json`;
  writeFileSync(kernel, readFileSync(kernel, "utf8").replace(/"[^"]*\/bin\/python"/, '"python"'));
  mkdirSync(home);
  chownSync(home, ada, ada);

  const link = server.linkFor(ada);
  expect(link).toMatch(/^https:/);
  await page.goto(link);
  await page.getByRole("link", { name: "Instances" }).click();
  await page.getByRole("link", { name: "Launch an instance" }).click();
  await page.getByLabel("Name").fill("dev");
  await page.getByLabel("Home").fill(home);
  const lab = "-m jupyterlab --port 8888 --IdentityProvider.token= --no-browser";
  const offline = "--LabApp.news_url=None --LabApp.extension_manager=readonly";
  await page.getByLabel("Command").fill(`export PATH=${conda}/bin:$PATH\npython ${lab} ${offline}`);
  await page.getByRole("radio", { name: "a100-40gb.1of4" }).check();
  await button(page, "Launch instance").click();
  await expect(stateOn(page)).toHaveText("running");
  await expect(page.getByRole("log")).toContainText("is running at", { timeout: 120_000 });

  const opened = page.context().waitForEvent("page");
  await button(page, "Open").click();
  const tab = await opened;
  const socket = tab.waitForEvent("websocket", {
    predicate: (it) => it.url().includes("/api/kernels/"),
    timeout: 120_000,
  });
  await tab.locator('.jp-LauncherCard[data-category="Notebook"]').click({ timeout: 120_000 });
  expect((await socket).url()).toMatch(/^wss:\/\/[\w-]+\.localhost:/);
  await expect(tab.locator(".jp-StatusBar-Widget, #jp-main-statusbar")).toContainText("Idle");
  await tab
    .locator(".jp-Cell .cm-content")
    .fill("print(6 * 7)\n!nvidia-smi --query-gpu=memory.total --format=csv");
  await tab.keyboard.press("Shift+Enter");
  await expect(tab.locator(".jp-OutputArea").first()).toContainText(/42.*\b(9\d{3}|10\d{3}) MiB/s);
});
