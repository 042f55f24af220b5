// A lab's days: retries, windows, budgets, people, the set-up file and bills.

import { readFileSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import type { Job, Project, Schemas } from "../src/api/types";
import { answer, button, figure, fillIn, goWithin, stateOn, visit } from "./reader";
import { ada, test } from "./server";

const panel = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

async function saved(page: Page, name: string): Promise<string> {
  const download = page.waitForEvent("download");
  await button(page, name).click();
  return readFileSync(await (await download).path(), "utf8");
}

test("a job is held, says what it used, and is retried with more", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, ada);
  await fillIn(page, "gpu-fill 12GiB 3s", "a100-40gb.1of4");
  await page.getByLabel("Begin").fill("tomorrow 9:00");
  await button(page, "Launch job").click();
  await expect(page.getByText("not to begin before")).toBeVisible();
  await button(page, "Hold").click();
  await expect(page.getByText(`is held by ${ada}`)).toBeVisible();
  server.as(ada, "update job-1 --begin now");
  await button(page, "Release").click();
  await expect(page.getByText("ran out of GPU memory").first()).toBeVisible();

  await answer(page, "Retry", { "GPU memory": "39GiB" });
  await expect(stateOn(page)).toHaveText("succeeded");
  await expect(figure(page, "Peak GPU memory")).toHaveText("12.5 GiB");
  await expect(figure(page, "Less would have done")).toContainText("--gpu-memory 16GiB");
  await expect(panel(page, "Story").locator("strong")).toHaveText(
    "submitted held released started ended retried started ended".split(" "),
  );
  expect(server.as<Job>(ada, "show job-1").attempt).toBe(2);
});

test("windows are made, refused at their field, and deleted", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, 0, "reservations");
  const lab = { Name: "lab", Start: "soonish", Duration: "2h", Repeat: "weekly" };
  await answer(page, "New reservation", lab);
  await expect(page.getByLabel("Start")).toHaveAttribute("aria-invalid", "true");
  await page.getByLabel("Start").fill("2099-01-15 09:00");
  await page.getByRole("dialog").getByRole("button", { name: "Reserve" }).click();
  const rows = page.locator("tbody tr");
  await expect(rows).toHaveText([/lab.*from 2099-01-15 09:00.*weekly/]);
  await answer(page, "Delete");
  await expect(rows).toHaveCount(0);
  await visit(page, "Nodes");
  await answer(page, "Drain", { Reason: "driver", Start: "+2h", Duration: "1h" });
  await visit(page, "Reservations");
  await expect(rows).toHaveText([/a drain of demo.*driver/]);
});

test("a set-up is applied once its difference has been shown", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, 0, "setup");
  await page
    .getByLabel("The file", { exact: true })
    .fill('[[projects]]\nname = "art"\nquota = "many"');
  await button(page, "Show the difference").click();
  await expect(page.getByRole("alert")).toContainText("The file:3:");
  await page.getByLabel("The file", { exact: true }).fill('[[projects]]\nname = "art"\nquota = 1');
  await button(page, "Show the difference").click();
  await expect(page.locator("tbody tr")).toHaveText([/add.*project art/]);
  expect(server.as<Project[]>(0, "project list")).toHaveLength(1);
  await button(page, "Apply").click();
  await expect(page.getByText("It has been applied.")).toBeVisible();
  expect(await saved(page, "Export")).toBe(server.screen("export"));
});

test("a member gets a budget and a bill, and is removed", async ({ server, page }) => {
  await server.start();
  server.admin("project create course --limit 2", "price set a100-40gb 3600");
  await server.signIn(page, 0, "projects/course");
  await answer(page, "Add a member", { Who: String(ada), Credits: "900" });
  await expect(panel(page, "Members")).toContainText("900 of 900 credits left");
  server.as(ada, "run -d --project course -- sleep 600");
  await answer(page, "Cancel its jobs");
  await expect(panel(page, "Ledger")).toContainText("job-1");
  expect(await saved(page, "Export the ledger")).toBe(
    server.screen("credits ledger --project course --csv"),
  );
  await page.getByLabel("Group by").selectOption("job");
  await expect(panel(page, "Usage by job").locator("tbody tr")).toHaveText([/job-1/]);
  expect(await saved(page, "Export CSV")).toBe(server.screen("usage --by job --csv"));

  server.as(ada, "run -d --project course -- sleep 600");
  await visit(page, "Fleet");
  await expect(panel(page, "Users")).toContainText(`${ada}1 GPU`);
  await goWithin(page, `#/users/${ada}`);
  await expect(panel(page, "Holds")).toContainText("job-2");
  await answer(page, "Remove");
  await expect(panel(page, "Holds")).toContainText("They hold nothing.");
  expect(server.as<Schemas["User"]>(0, `user show ${ada}`).removed).toBe(true);
});

test("users choose what they are told of", async ({ server, page }) => {
  await server.start({ config: '[notifications]\nwebhooks = ["http://127.0.0.1:9/"]' });
  await server.signIn(page, ada);
  await page.locator(".account").getByRole("link").click();
  await answer(page, "Notifications", { Notify: "fail", "Send to": "http://127.0.0.1:9/hook" });
  await expect(figure(page, "Notify")).toHaveText("fail");
  expect(server.as<Schemas["User"]>(ada, "user show").notify_to).toBe("http://127.0.0.1:9/hook");
});
