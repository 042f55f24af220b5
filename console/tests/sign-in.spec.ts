import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import { secret, startProvider } from "./provider";
import { answer, button, goWithin } from "./reader";
import { ada, bob, test } from "./server";

const signedInAs = (page: Page) => page.locator(".account p");

test("a link signs one browser in, until it signs out @main", async ({ server, page }) => {
  await server.start();
  const link = server.linkFor(ada);
  await page.goto(link);
  await expect(signedInAs(page)).toHaveText(`${ada}`);
  expect(page.url()).toBe(`${server.url}/`);
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
  await page.reload();
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await goWithin(page, link);
  await expect(page.getByRole("alert")).toContainText("This link has been used");
});

test("the sign-in page says why one is there, and no older reason", async ({ server, page }) => {
  await server.start();
  const link = server.linkFor(ada);
  const said = page.locator(".notice");
  for (let visits = 0; visits < 2; visits++) {
    await page.goto(link);
    await expect(signedInAs(page)).toHaveText(`${ada}`);
    await expect(page).toHaveURL(`${server.url}/`);
  }
  server.admin(`console --sign-out --user ${ada}`);
  await expect(said).toHaveText(/^You were signed out/);
  await page.goto(link);
  await expect(said).toContainText("This link has been used");
  await server.signIn(page, ada);
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await expect(said).toHaveCount(0);
});

test("the code that `tranche login` shows logs a terminal in", async ({ server, page }) => {
  await server.start();
  const laptop = (command: string) => server.startOnLaptop(command.split(" "));
  const login = laptop(`login ${server.url}`);
  const ended = once(login, "exit");
  const [, url = "", code = ""] =
    /open (\S+) and type the code (\S+)/.exec(String(await once(login.stderr, "data"))) ?? [];
  await server.signIn(page, ada);
  await goWithin(page, url);
  await page.getByLabel("The code").fill("BBBB-BBBB");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("No terminal is waiting");
  await page.getByLabel("The code").fill(code.toLowerCase());
  await page.keyboard.press("Enter");
  await expect(page.locator(".notice")).toContainText(`will act as ${ada}`);
  await button(page, "Approve").click();
  await expect(page.getByText("It is logged in")).toBeVisible();
  expect(await ended).toEqual([0, null]);
  expect(String(await once(laptop("whoami").stdout, "data"))).toContain(`${ada} on ${server.url}`);
});

test("a token signs in, and revoking it signs out", async ({ server, page }) => {
  await server.start();
  const { id, token } = server.as<{ id: string; token: string }>(ada, "token create");
  await page.goto(`${server.url}/#/jobs`);
  await page.getByLabel("Or a token").fill("tranche_wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("unknown or revoked");
  await page.getByLabel("Or a token").fill(` ${token} `);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Jobs" })).toBeVisible();
  server.admin(`token revoke ${id}`);
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("a provider's groups lead to projects and roles", async ({ server, page }) => {
  const people = {
    student: { email: "Student@example.org", groups: ["/lab/vision"] },
    lead: { email: "lead@example.org", groups: ["/lab/vision", "leads"] },
    operator: { email: "operator@example.org", groups: "operators" },
    stranger: { email: "stranger@example.org", groups: ["cooks"] },
    unverified: { email: "lead@example.org", email_verified: false },
  };
  const issuer = await startProvider(`${server.url}/`, people);
  writeFileSync(`${server.folder}/secret`, `${secret}\n`);
  const config = `oidc = {issuer = "${issuer}", client_id = "tranche", client_secret_file = "${server.folder}/secret", name = "the university", administrators = ["operators"]}`;
  await server.start({ config });
  server.admin(
    "project create vision --quota 1",
    "project add-member vision @oidc:/lab/vision --limit 0.5",
    "project add-member vision @oidc:leads --role manager",
  );
  async function signInAs(who: string) {
    await page.context().clearCookies();
    await page.goto(`${server.url}/#/projects/vision`);
    await page.reload();
    await button(page, "Sign in with the university").click();
    await page.getByLabel("Who").fill(who);
    await page.keyboard.press("Enter");
  }

  await signInAs("student");
  await expect(
    page.getByRole("row", { name: "student@example.org through @oidc:/lab/vision member 0.5" }),
  ).toBeVisible();
  await expect(button(page, "Add a member")).toBeHidden();
  await signInAs("lead");
  await expect(button(page, "Add a member")).toBeVisible();
  await expect(button(page, "Grant credits")).toBeHidden();
  await signInAs("operator");
  await expect(signedInAs(page)).toHaveText("operator@example.org administrator");

  // An hour on, the provider is asked again, and has moved them.
  people.operator.groups = "leads";
  await server.stop();
  const anHourAgo = `UPDATE people SET document = json_set(document, '$.confirmed_at', ${Date.now() - 3_600_000})`;
  const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
  execFileSync("python3", ["-c", script, `${server.folder}/state/tranche.db`, anHourAgo]);
  await server.start({ config });
  await expect(async () => {
    await page.reload();
    await expect(signedInAs(page)).toHaveText("operator@example.org", { timeout: 1000 });
  }).toPass();

  await signInAs("stranger");
  await expect(page.getByRole("alert")).toContainText("stranger@example.org is in no project here");
  await signInAs("unverified");
  await expect(page.getByRole("alert")).toContainText("has not verified");

  people.student.groups = [];
  await signInAs("student");
  await expect(page.getByRole("alert")).toContainText("is in no project here");
  expect(JSON.stringify(server.as(0, "project show vision"))).not.toContain("student");

  await page.goto(`${server.url}/?code=stolen&state=another`);
  await expect(page.getByRole("alert")).toContainText("not begun in this tab");
});

test("the API itself refuses a member an administrator's action", async ({ server, page }) => {
  await server.start();
  server.admin("project create vision --quota 1", `project add-member vision ${ada}`);
  await server.signIn(page, ada);
  await expect(page.getByRole("link", { name: "Prices" })).toBeHidden();
  await page.goto(`${server.url}/#/audit`);
  await expect(page.getByRole("alert")).toContainText(
    "Only an administrator may read the audit log",
  );
  // The page offers it only to somebody whom it takes for an administrator.
  await page.route("**/v1/session", async (route) => {
    const caller = (await (await route.fetch()).json()) as object;
    await route.fulfill({ json: { ...caller, administrator: true } });
  });
  await page.goto(`${server.url}/#/prices`);
  await page.reload();
  const refused = page.waitForResponse((response) => response.request().method() === "PUT");
  await answer(page, "Set a price", {
    "Price of": "nvidia-a100-40gb",
    "Credits an hour": "0",
  });
  expect((await refused).status()).toBe(403);
  await expect(page.getByRole("alert")).toContainText("Only an administrator may");
  expect(server.as(0, "price list")).toEqual([]);
});

test("an administrator sets a project up, and its manager runs it", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, 0, "projects");
  await answer(page, "New project", { Name: "vision", Quota: "1", Limit: "2" });
  await answer(page, "Add a member", { Who: `${ada}`, Role: "manager" });
  await answer(page, "Grant credits", { Amount: "250" });
  await answer(page, "Change quota", { Quota: "1.5" });
  await page.getByRole("link", { name: "Nodes" }).click();
  await answer(page, "Drain", { Reason: "a new fan" });
  await expect(page.getByRole("table")).toContainText("a new fan");
  await button(page, "Put back in service").click();
  await page.getByRole("link", { name: "Audit log" }).click();
  await expect(page.getByText("root granted 250 credits to vision.")).toBeVisible();

  await server.signIn(page, ada, "projects/vision");
  await answer(page, "Add a member", { Who: `${bob}`, Limit: "0.5" });
  await expect(page.getByRole("row", { name: `${bob} member 0.5` })).toBeVisible();
  expect(server.as(0, "project show vision")).toMatchObject({
    quota: 1.5,
    limit: 2,
    credits: "250",
  });
});
