// Forms do what they show, once, and are offered only to those who may use them.

import { readFileSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import type { Gpu, Job, Project } from "../src/api/types";
import { answer, button, fillIn, outlook, size, stateOn, visit } from "./reader";
import { ada, bob, test } from "./server";

const field = (page: Page, label: string) =>
  page.locator(".field").getByLabel(label, { exact: true });

async function expectComplaint(page: Page, label: string, words: RegExp) {
  await expect(field(page, label)).toHaveAttribute("aria-invalid", "true");
  await expect(field(page, label)).toHaveAccessibleDescription(words);
  for (const said of await page.getByRole("alert").allInnerTexts())
    expect(said).not.toMatch(/--\w|tranche |openapi|\w_\w/);
}

test("pasted lines are a script, the form outlasts Back, and it launches once @main", async ({
  server,
  page,
}) => {
  await server.start();
  await server.signIn(page, ada);
  const script = "export A=1\necho A is $A";
  await fillIn(page, script, "a100-40gb.1of4");
  await field(page, "Name").fill("é".repeat(128));
  await visit(page, "Jobs");
  await expect(page.getByText("No job has run yet")).toBeVisible();
  await page.evaluate(() => history.back());
  await expect(field(page, "Command")).toHaveValue(script);
  await expect(size(page, "a100-40gb.1of4")).toBeChecked();
  await expect(outlook(page)).toContainText("It starts at once");
  await button(page, "Launch job").dblclick();
  await expect(page.getByRole("log")).toHaveText("A is 1");

  await fillIn(page, "true", "a100-40gb.1of4");
  // Two presses before the page has drawn the first.
  await button(page, "Launch job").evaluate((it: HTMLElement) => [it.click(), it.click()]);
  await expect(stateOn(page)).toHaveText("succeeded");
  expect(server.as<Job[]>(ada, "ps --all")).toHaveLength(2);
});

test("a refusal stands at its field, in the form's words", async ({ server, page }) => {
  await server.start();
  server.admin("project set default --max-time 1h");
  await server.signIn(page, ada, "launch");
  await page.getByRole("radio", { name: "By amount" }).check();
  await field(page, "Command").fill("true");
  const mistakes: [string, string, RegExp][] = [
    ["Folder", "/no/such/folder", /No such file or directory/],
    ["Folder", "/root", /Permission denied/],
    ["Folder", "data", /absolute/],
    ["Name", "é".repeat(129), /at most 128 characters.*Choose another Name/],
    ["Time limit", "soon", /"soon"/],
    ["Time limit", "2h", /may run for 1h/],
    ["GPUs", "-1", /too small/],
    ["GPUs", "0.5", /not a whole number/],
    ["GPUs", "99", /needs 99 cards/],
    ["Memory of each", "10", /unit/],
    ["Memory of each", "900GiB", /can hold/],
    ["Image", "Not An Image", /Not An Image/],
    ["Image", "a".repeat(513), /513 characters/],
  ];
  for (const [label, typed, words] of mistakes) {
    await field(page, label).fill(typed);
    await expectComplaint(page, label, words);
    await expect(outlook(page)).not.toContainText("It starts at once");
    await field(page, label).fill("");
  }
  await field(page, "Folder").fill("/no/such/folder");
  await button(page, "Launch job").click();
  await expectComplaint(page, "Folder", /No such file/);
  expect(server.as<Job[]>(ada, "ps --all")).toEqual([]);

  await server.signIn(page, 0, "projects");
  await answer(page, "New project", { Name: "lab", Quota: "2", Limit: "1" });
  await expectComplaint(page, "Limit", /with Quota no higher than Limit/);
  await expect(field(page, "Limit")).toBeFocused();
  await page.getByRole("button", { name: "Back" }).click();
  await answer(page, "New project", { Name: "default", Limit: "" });
  await expectComplaint(page, "Name", /exists/);
  await expect(field(page, "Quota")).toHaveValue("2");
});

test("quotas, prices and members become what their forms show", async ({ server, page }) => {
  await server.start();
  server.admin(
    "project create set --quota 2 --limit 2",
    "project create follows --quota 2",
    `project add-member follows ${ada} --role manager`,
  );
  await server.signIn(page, 0);
  for (const [name, shown, limit] of [
    ["set", "2", 2],
    ["follows", "", 1],
  ] as const) {
    await page.goto(`${server.url}/#/projects/${name}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
    await button(page, "Change quota").click();
    await expect(field(page, "Limit")).toHaveValue(shown);
    await field(page, "Quota").fill("1");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("dialog")).toBeHidden();
    expect(server.as<Project>(0, `project show ${name}`)).toMatchObject({ quota: 1, limit });
  }
  await answer(page, "Add a member", { Who: `${ada}` });
  await expectComplaint(page, "Who", /is a manager already/);
  await page.keyboard.press("Escape");

  server.admin("price set a100-40gb 4");
  await visit(page, "Prices");
  await answer(page, "Set a price");
  await field(page, "Price of").selectOption("nvidia-a100-40gb");
  await page.getByRole("button", { name: "Set", exact: true }).click();
  await expect(field(page, "Credits an hour")).toBeFocused();
  await page.keyboard.press("Escape");
  expect(server.as(0, "price list")).toMatchObject([{ credits_per_hour: "4" }]);
  await answer(page, "Remove");
  await expect(page.getByRole("dialog")).toBeHidden();
  expect(server.as(0, "price list")).toEqual([]);
});

test("an estimate goes when its question changes, and a config can be pasted", async ({
  server,
  page,
}) => {
  await server.start();
  await server.signIn(page, ada, "launch");
  const shapes = JSON.parse(readFileSync("../tests/model_shapes.json", "utf8")) as Record<
    string,
    { config: object }
  >;
  const config = JSON.stringify(shapes["Llama-3.1-8B"]?.config, null, 2);
  await page.getByRole("radio", { name: "By model" }).check();
  await field(page, "Or paste its text").fill(config);
  await field(page, "Context").fill("512");
  const file = { name: "config.json", mimeType: "application/json", buffer: Buffer.from("{") };
  for (const change of [
    () => field(page, "Use").selectOption("LoRA"),
    () => page.getByLabel("config.json").setInputFiles(file),
  ]) {
    await button(page, "Estimate").click();
    await expect(page.getByText("It needs")).toBeVisible();
    await expect(button(page, "Launch job")).toBeEnabled();
    await change();
    await expect(page.getByText("It needs")).toBeHidden();
    await expect(button(page, "Launch job")).toBeDisabled();
  }
  await button(page, "Estimate").click();
  await expect(page.getByRole("alert")).toContainText("JSON");
});

test("a double click detaches once, and the focus stays near", async ({ server, page }) => {
  await server.start();
  server.as(ada, "instance create dev --stopped");
  const { id } = server.as(ada, "gpu allocate --model a100-40gb");
  await server.signIn(page, ada, "gpus");
  const [gpu, step] = [page.getByRole("article"), page.locator("[aria-current=step]")];
  await answer(page, "Attach");
  await expect(step).toHaveText("attached");
  await expect(gpu).toBeFocused();
  server.as(ada, "instance start dev");
  await button(page, "Detach").click();
  await expect(button(page, "Undo")).toBeVisible();
  await expect(gpu).toBeFocused();
  // The second half of a slow double click.
  await button(page, "Undo").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  server.as(ada, "instance stop dev");
  await expect(step).toHaveText("allocated");
  await answer(page, "Release");
  await expect(gpu).toBeHidden();
  await expect(page.locator(".panel")).toBeFocused();
  expect(server.as<Gpu[]>(ada, "gpu list").map((each) => each.id)).not.toContain(id);
});

test("a member is offered nothing that the server would refuse", async ({ server, page }) => {
  await server.start({
    cards: 'cards = [{model = "a100-40gb"}, {model = "a100-40gb", mig = "auto"}]',
  });
  server.admin("price set a100-40gb 4", "credits grant default 99");
  server.admin("reservation create lab --project default --gpus 1 --start +1d --duration 1h");
  server.as(bob, "gpu allocate --model a100-40gb");
  server.as(bob, "run -d --name his --gpus 0 -- sleep 600");
  server.as(ada, "run -d --name cut --mig 1g.5gb -- gpu-work 1GiB 10m");
  await server.signIn(page, ada);
  const offers = {
    nodes: [],
    prices: [],
    gpus: ["Allocate"],
    "projects/default": ["Export CSV", "Export the ledger"],
    reservations: [],
    "jobs/job-1": [],
    "jobs/job-2": ["Requeue", "Time limit", "Cancel", "Open a terminal"],
  };
  const main = page.getByRole("main");
  for (const [path, labels] of Object.entries(offers)) {
    await page.goto(`${server.url}/#/${path}`);
    await expect(main.locator("td, article, dd").first()).toBeVisible();
    await expect(main.getByRole("button")).toHaveText(labels);
  }
});
