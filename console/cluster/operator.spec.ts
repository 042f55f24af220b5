// tests/kubernetes runs this on a cluster that has no pool, with a sign-in link in LINK and an image in IMAGE.
// TRANCHE_SERVER and TRANCHE_TOKEN are an administrator's.

import { execFileSync } from "node:child_process";
import { expect } from "@playwright/test";
import type { Job, Status } from "../src/api/types";
import { inspect } from "../tests/inspect";
import { answer, button, figure, fillIn, outlook, size, stateOn, visit } from "../tests/reader";
import { test } from "../tests/server";

function tranche<Printed>(command: string): Printed {
  const words = ["--json", ...command.split(" ")];
  return JSON.parse(
    execFileSync("../build/release/bin/tranche", words, { encoding: "utf8" }),
  ) as Printed;
}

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
  tranche("price set a100-40gb 3600");
  await fillIn(page, `${command}; trap exit TERM; sleep 600 & wait`, "a100-40gb.1of4");
  await expect(outlook(page)).toContainText("It starts at once");
  await inspect(page, "cluster-launch");
  await button(page, "Launch job").click();
  await expect(stateOn(page)).toHaveText("running");
  await expect(page.getByRole("log")).toHaveText(/^\d+ MiB\s*$/);
  await expect(page.getByRole("button", { name: /Pause/ })).toHaveCount(1);
  await inspect(page, "cluster-job");
  const job = await figure(page, "Id").innerText();
  await visit(page, "Fleet");
  await expect(page.locator(".card")).toHaveCount(8);
  await expect(figure(page, "Allocated")).toHaveText(
    `${tranche<Status>("status").allocated_gpus} 3%`,
  );
  await page.locator(".card", { has: page.locator(".piece") }).click();
  await expect(page.getByRole("dialog")).toContainText(job);
  await page.keyboard.press("Escape");
  await inspect(page, "cluster-fleet");
  await page.goBack();
  await answer(page, "Cancel");
  await expect(stateOn(page)).toHaveText("cancelled");
  await expect(page.getByRole("log")).toHaveText(/^\d+ MiB\s*$/);
  await expect(figure(page, "Cost")).toContainText(`${tranche<Job>(`show ${job}`).cost} credit`);
  await page.getByRole("link", { name: "Run again" }).click();
  await expect(size(page, "a100-40gb.1of4")).toBeChecked();
  await expect(outlook(page)).toContainText("It starts at once");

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
