// Finding a job among many, running it again, and coming back to its terminal.

import { spawnSync } from "node:child_process";
import { expect } from "@playwright/test";
import type { Job } from "../src/api/types";
import { answer, button, goWithin, screenOf, stateOn, visit } from "./reader";
import { ada, test } from "./server";

test("an old job is found, and an array is one row that opens @main", async ({ server, page }) => {
  await server.start();
  server.as(ada, "run -d --gpus 0 --name Übung -- ls /no/such/needle");
  const gate = server.as(ada, "run -d --gpus 0 --name gate -- sleep 600").id;
  const array = server.as(
    ada,
    `run -d --gpus 0 --name sweep --array 1-250 --after ${gate} -- true`,
  ).id;
  server.as(ada, `cancel ${array}_7`);
  await server.signIn(page, ada, "jobs");
  const rows = page.locator("tbody tr");
  await expect(rows).toHaveText([/sweep.*250 tasks.*1 cancelled.*249 queued/, /gate/, /Übung/]);
  await button(page, "250 tasks").click();
  await expect(rows).toHaveCount(103);
  await page.getByLabel("State").selectOption("cancelled");
  await expect(rows).toHaveText([/250 tasks/, /sweep\[7\]/]);
  await page.getByLabel("State").selectOption("failed");
  await page.getByLabel("Find").fill("NEEDLE übung");
  await page.reload();
  await expect(rows).toHaveText([/Übung/]);

  await goWithin(page, `#/jobs/${array}`);
  for (const first of [150, 50]) {
    await button(page, "Older").click();
    await expect(rows.first()).toContainText(`sweep[${first}]`);
  }
  await page.reload();
  await expect(rows).toHaveCount(50);
  server.as(ada, `cancel ${array}`);
});

test("a job runs again as it was, with what the form has no field for", async ({
  server,
  page,
}) => {
  await server.start();
  const flags =
    "--name first --gpu-memory 3GiB --gpu-compute 30 --cpus 1.5 --time 90m --no-pause --array 2-4,9%2";
  const { id } = server.as(ada, [
    "run",
    "-d",
    ...flags.split(" "),
    "--",
    "printf",
    "%s|",
    "a b",
    "it's",
  ]);
  await server.signIn(page, ada, `jobs/${id}`);
  await page.getByRole("link", { name: "Run again" }).click();
  await expect(page.getByLabel("Time limit")).toHaveValue("1h30m");
  await expect(page.getByText("Also as before")).toContainText(
    "--array 2-4,9%2 --cpus 1.5 --gpu-compute 30 --no-pause",
  );
  await button(page, "Launch job").click();
  await expect(stateOn(page)).toHaveText("succeeded");
  const asked = server
    .as<Job[]>(ada, "ps --all")
    .map(({ name, command, directory, request, array }) => {
      return { name, command, directory, request, task: array?.task, most: array?.most_at_once };
    });
  expect(asked.slice(4)).toEqual(asked.slice(0, 4));
});

test("a terminal's programs outlast the sidebar and a reload @main", async ({ server, page }) => {
  await server.start();
  const { id } = server.as(ada, "run -d -- sleep 600");
  await server.signIn(page, ada, `jobs/${id}`);
  await button(page, "Open a terminal").click();
  const screen = screenOf(page);
  await expect(screen).toContainText("$");
  // It asks the terminal a question, which must not be answered again into `cat`.
  await page.keyboard.type(
    String.raw`printf '\033[c'; bash -c 'read -rd c'; echo ready$?; cat -v | sed -u 's/^/got:/ # ${server.folder}'`,
  );
  await page.keyboard.press("Enter");
  await expect(screen).toContainText("ready0");
  const comings = {
    sidebar: async () => {
      await visit(page, "Jobs");
      await page.getByRole("link", { name: id }).click();
    },
    reload: () => page.reload(),
  };
  for (const [word, comeBack] of Object.entries(comings)) {
    await comeBack();
    await expect(screen).toContainText("ready0");
    await page.keyboard.type(word);
    await page.keyboard.press("Enter");
    await expect(screen).toContainText(`got:${word}`);
  }

  const other = await page.context().newPage();
  await other.goto(page.url());
  await button(other, "Open a terminal").click();
  await expect(screenOf(other)).toContainText("$");
  await expect(screenOf(other)).not.toContainText("ready0");
  await other.close();

  const runs = () => spawnSync("pgrep", ["-f", `^sed .*${server.folder}`]).status === 0;
  expect(runs()).toBe(true);
  await button(page, "Close the terminal").click();
  await expect.poll(runs).toBe(false);
  await answer(page, "Cancel");
  await expect(stateOn(page)).toHaveText("cancelled");
});
