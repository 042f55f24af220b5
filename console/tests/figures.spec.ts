// Each figure is the one that the CLI gives, and none outlasts its truth.

import { expect, type Page } from "@playwright/test";
import type { Instance, Job, Project, Schemas, Status } from "../src/api/types";
import { answer, button, figure, stateOn, visit } from "./reader";
import { ada, bob, test } from "./server";

const l40s = (count: number) =>
  `name = "gpu-1"\ncards = [{model = "nvidia-l40s", count = ${count}}]`;
const numberIn = async (page: Page, name: string) =>
  parseFloat((await figure(page, name).innerText()).replace(",", ""));

test("the fleet's totals are those of tranche status @main", async ({ server, page }) => {
  await server.start({ cards: l40s(4) });
  server.admin("project create vision --quota 2", `project add-member vision ${bob}`);
  server.as(ada, "run -d --name all-time --gpu-memory 2GiB --gpu-compute 100 -- sleep 600");
  server.as(ada, "run -d --name busy --gpu-memory 10GiB -- gpu-work 1GiB 10m");
  for (const flags of ["", " --gpu-memory 6GiB"])
    server.as(bob, `gpu allocate --model l40s${flags}`);
  // She is not in that project, and its GPUs count all the same.
  await server.signIn(page, ada);

  const {
    projects,
    allocated_gpus: allocated,
    reserved_gpus: reserved,
  } = server.as<Status>(0, "status");
  expect(projects.reduce((sum, each) => sum + each.allocated, 0)).toBeCloseTo(allocated);
  expect(reserved).toBe(projects.find(({ name }) => name === "vision")?.allocated);
  await expect(figure(page, "Allocated")).toHaveText(`${allocated} ${reserved} reserved`);
  expect(server.screen("status")).toContain(`GPUs: ${allocated} allocated (${reserved} reserved`);
  await expect(page.getByRole("region", { name: "Reserved" }).getByRole("listitem")).toHaveCount(2);
  await expect(page.locator(".piece", { hasText: "all-time" })).toHaveAttribute(
    "style",
    /width: (100|8\d\.\d+)%/,
  );
  // It is measured, so two readings differ a little.
  await expect(async () => {
    const { used } = server.as<Project>(0, "project show default");
    expect(used).toBeGreaterThan(0.5);
    expect(await numberIn(page, "Really used")).toBeCloseTo(used, 1);
  }).toPass();
});

test.describe("west of the server", () => {
  test.use({ timezoneId: "Pacific/Honolulu" });

  test("prices, quotas and nodes read as the CLI has them", async ({ server, page }) => {
    await server.start({ cards: l40s(8), config: 'billing.time_zone = "Europe/Paris"' });
    server.admin(
      "price set l40s 0.125 --from 2099-03-01",
      "project create lab --quota 0.125",
      "node drain gpu-1 --card 0",
      "node drain gpu-1 --card 1",
    );
    await server.signIn(page, 0, "prices");
    await expect(page.getByRole("row").last().getByRole("cell")).toContainText([
      "l40s",
      /^0.125$/,
      /^0.0625$/,
      "2099-03-01",
    ]);
    await page.goto(`${server.url}/#/projects/lab`);
    await expect(figure(page, "Quota")).toHaveText(
      `${server.as<Project>(0, "project show lab").quota}`,
    );
    await visit(page, "Nodes");
    expect(server.screen("node list")).toMatch(/gpu-1 +8 +6 +0 +degraded/);
    await expect(page.getByRole("row").last()).toContainText("degraded 6 of 8 cards in service");
    await page.getByRole("link", { name: "6 of 8" }).click();
    await expect(page.locator(".card")).toHaveCount(2);
  });
});

test("credits fall as a job spends, and its cost is what the ledger has", async ({
  server,
  page,
}) => {
  await server.start();
  server.admin("price set a100-40gb 3600", "credits grant default 37 --note first");
  const { id } = server.as(ada, "run -d -- gpu-work 1GiB 10m");
  await server.signIn(page, 0, `jobs/${id}`);
  await expect.poll(() => numberIn(page, "Cost so far")).toBeGreaterThan(2);
  await expect(page.getByRole("heading", { name: /^Utilisation: \d+%/ })).toBeVisible();

  await page.goto(`${server.url}/#/projects/default`);
  await answer(page, "Grant credits", { Amount: "1000", Note: "second term" });
  const grant = page.getByRole("row", { name: "second term" });
  const after = Number((await grant.getByRole("cell").nth(2).innerText()).replace(",", ""));
  const drawn: unknown = await (await page.waitForResponse("**/credits/history")).json();
  const balances = (drawn as { balance: string }[]).map(({ balance }) => Number(balance));
  const step = balances.indexOf(after);
  expect([balances[0], balances[step - 1]]).toEqual([37, after - 1000]);
  expect(balances.filter((it, at) => it > (balances[at - 1] ?? it))).toEqual([after]);

  await grant.getByRole("button", { name: "Correct" }).click();
  await page.getByLabel("Amount to take back").fill("900");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("row", { name: "Taken back" })).toContainText(
    /corrects the grant of 1000.*-900/,
  );

  server.as(ada, `cancel --now ${id}`);
  const { cost } = server.as<Job>(ada, `show ${id}`);
  const { credits } = server.as<Project>(ada, "project show default");
  expect(Number(cost) + Number(credits)).toBe(137);
  await expect(figure(page, "Balance")).toHaveText(`${credits} credits`);
  await page.getByRole("radio", { name: "Grants" }).check();
  await expect(page.getByRole("group", { name: "Entries" }).getByRole("row")).toHaveCount(4);
  await visit(page, "Jobs");
  await expect(page.getByRole("cell").last()).toHaveText(`${cost}`);
  await page.getByRole("link", { name: id }).click();
  await expect(figure(page, "Cost")).toHaveText(`${cost} credits`);
  await expect(page.getByRole("heading", { name: /^Utilisation/ })).toHaveText(
    "Utilisation over time",
  );

  await visit(page, "Audit log");
  await page.setViewportSize({ width: 390, height: 800 });
  const line = page.getByRole("listitem").filter({ hasText: "granted 1000" });
  await expect(line).toContainText("root granted 1000 credits to default (note: second term).");
  const records = server.as<Schemas["Deed"][]>(0, "audit");
  const record = records.find(({ summary }) => summary.includes("granted 1000"));
  await expect(line.locator("time")).toHaveAttribute("datetime", record?.at ?? "");
  await expect(line.locator("time")).toBeVisible();
});

test("an instance's cost is on its page and in the list", async ({ server, page }) => {
  await server.start();
  server.admin("price set a100-40gb 3600 --reserved 0");
  server.as(ada, "instance create dev --size a100-40gb.x1");
  await server.signIn(page, ada, "instances/dev");
  await expect.poll(() => numberIn(page, "Cost so far")).toBeGreaterThan(1);
  await button(page, "Pause").click();
  await expect(stateOn(page)).toHaveText("suspended");
  await visit(page, "Instances");
  await expect(page.getByRole("row").last()).toContainText("no charge");
  const { cost } = server.as<Instance>(ada, "instance show dev");
  await expect(page.getByRole("cell").last()).toHaveText(`${cost}`);
});

test("an open page learns that the driver hangs", async ({ server, page }) => {
  await server.start({ cards: l40s(1) });
  server.as(ada, "run -d -- gpu-work 1GiB 10m");
  await server.signIn(page, ada);
  const card = page.locator(".card");
  await expect(card).toContainText(/\d+% busy/);
  server.breakCard(0, "hang");
  try {
    await expect(card).toContainText("faulty", { timeout: 90_000 });
    await expect(card).not.toContainText("busy");
    await expect(figure(page, "Out of service")).toHaveText("1");
    expect(server.as<Project>(0, "project show default").used).toBeLessThan(0.1);
    await expect.poll(() => numberIn(page, "Really used")).toBeLessThan(0.1);
    const stripes = await card
      .locator(".bar")
      .evaluate((bar) => getComputedStyle(bar, "::after").backgroundImage);
    expect(stripes).toContain("repeating-linear-gradient");
  } finally {
    server.breakCard(0, "");
  }
});

test("a small tile has a badge, and a card's dialog outlasts a Find", async ({ server, page }) => {
  await server.start({ cards: l40s(25) });
  server.breakCard(24, "ecc");
  const { id } = server.as(ada, "run -d --name needle -- sleep 600");
  // Only a cluster has so many cards that they are drawn small, so each is told twice.
  await page.route("**/v1/status", async (route) => {
    const status = (await (await route.fetch()).json()) as Status;
    const twins = status.cards.map((card) => ({ ...card, uuid: `${card.uuid}-2`, slices: [] }));
    await route.fulfill({ json: { ...status, cards: [...status.cards, ...twins] } });
  });
  await server.signIn(page, ada);
  await expect(page.locator(".card.small .badge")).toHaveText(["!", "!"]);
  await page.getByLabel("Find").fill("needle");
  await expect(page.locator(".card")).toHaveCount(1);
  await page.locator(".card").click();
  server.as(ada, `cancel --now ${id}`);
  await expect(page.getByRole("dialog")).toContainText("Nothing is allocated on it.");
  await page.keyboard.press("Escape");
  await page.getByLabel("Find").fill("");
  await expect(page.locator(".card")).toHaveCount(50);
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await page.unrouteAll({ behavior: "wait" });
});
