// tests/kubernetes runs this on a cluster that has no pool, with a sign-in link in LINK and an image in IMAGE.

import { expect } from "@playwright/test";
import { inspect } from "../tests/inspect";
import { answer, button, fillIn, outlook, size, stateOn, visit } from "../tests/reader";
import { test } from "../tests/server";

test("make a pool, and run a job and an instance in it", async ({ page }) => {
  await page.goto(process.env.LINK ?? "");
  await visit(page, "Launch");
  await expect(page.getByText("No GPU is in a pool yet")).toBeVisible();
  await visit(page, "Pools");
  const pool = page.getByRole("row").last();
  // The form starts from what the spare nodes have.
  await answer(page, "New pool", { Name: "whole", Nodes: "3" });
  await expect(pool).toContainText(/whole\s*short.*4 × A100/s);
  await answer(page, "Resize", { Nodes: "2" });
  await expect(pool).toContainText(/whole\s*ready/);
  await inspect(page, "cluster-pools");

  const command = "nvidia-smi --query-gpu=memory.total --format=csv,noheader";
  await fillIn(page, `${command}; trap exit TERM; sleep 600 & wait`, "a100-40gb.1of4");
  await expect(outlook(page)).toContainText("It starts at once");
  await inspect(page, "cluster-launch");
  await button(page, "Launch job").click();
  await expect(stateOn(page)).toHaveText("running");
  await expect(page.getByRole("log")).toHaveText(/^\d+ MiB\s*$/);
  await expect(page.getByRole("button", { name: /terminal|Pause/ })).toHaveCount(0);
  await inspect(page, "cluster-job");
  await visit(page, "Fleet");
  await expect(page.locator(".card")).toHaveCount(8);
  await expect(page.getByRole("main")).toContainText(/Allocated\s*0.2/);
  await inspect(page, "cluster-fleet");
  await page.goBack();
  await answer(page, "Cancel");
  await expect(stateOn(page)).toHaveText("cancelled");
  await expect(page.getByRole("log")).toHaveText(/^\d+ MiB\s*$/);

  await visit(page, "Launch");
  await page.getByRole("radio", { name: "Instance" }).check();
  await page.getByLabel("Name").fill("box");
  await page.getByLabel("Image").fill(process.env.IMAGE ?? "");
  await size(page, "a100-40gb.x1").check();
  await button(page, "Launch instance").click();
  await expect(stateOn(page)).toHaveText("running");
  await inspect(page, "cluster-instance");
  await answer(page, "Delete");
  await visit(page, "Nodes");
  await expect(page.getByRole("row")).toContainText([/Node/, /node1\s*ready/, /node2\s*ready/]);
  await inspect(page, "cluster-nodes");
});
