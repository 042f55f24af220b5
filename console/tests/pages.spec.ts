// Every page, empty and full, wide and light, and narrow and dark.

import { spawn } from "node:child_process";
import { expect, type Page } from "@playwright/test";
import { inspect } from "./inspect";
import { button } from "./reader";
import { ada, bob, test, type Server } from "./server";

const lists = [
  "",
  "launch",
  "jobs",
  "instances",
  "gpus",
  "projects",
  "projects/default",
  "reservations",
  "users",
  "setup",
  "nodes",
  "pools",
  "prices",
  "audit",
];
const cards = `name = "gpu-1"\ncpus = 96\nmemory = "1TiB"\ncards = [
  {model = "nvidia-l40s", count = 2}, {model = "nvidia-h100-80gb", count = 4}, {model = "nvidia-a100-40gb", count = 2, mig = "auto"}]`;

async function inspectAll(page: Page, server: Server, paths: string[], stage: string) {
  for (const path of paths) {
    await page.goto(`${server.url}/#/${path}`);
    await inspect(page, `${stage}-${path || "fleet"}`);
  }
}

/** A lab on a busy day. Returns the id of its notebook. */
function fill(server: Server): string {
  server.admin(
    "project create vision --quota 2 --limit 5",
    "project create speech --quota 2 --limit 4",
    "project create robotics --quota 1.5",
    "project create course --quota 1 --gpu-hours 200/week",
    `project add-member vision ${ada} --role manager`,
    `project add-member vision ${bob} --limit 1`,
    "project add-member course @oidc:students --limit 0.25",
    ...["speech", "robotics", "course"].map((name) => `project add-member ${name} ${ada}`),
    "price set nvidia-h100-80gb 4",
    "price set nvidia-a100-40gb 2",
    "price set nvidia-l40s 1.2",
    "credits grant vision 500",
    `project add-member vision ${bob} --credits 20 --gpu-hours 5/week`,
    "reservation create lab --project course --gpus 1 --start +30d --duration 2h --repeat weekly",
  );
  const work = (name: string, project: string, flags: string, held: number) =>
    server.as(
      ada,
      `run -d --name ${name} --project ${project} ${flags} -- gpu-${held % 2 ? "work" : "fill"} ${held}GiB 10m`,
    );
  const h100 = "--gpu-model nvidia-h100-80gb";
  work("pretrain-vit", "vision", h100, 61);
  work("detector-ft", "vision", h100, 44);
  work("asr-large", "speech", `${h100} --gpu-memory 39GiB`, 30);
  work("tts-eval", "speech", `${h100} --gpu-memory 19GiB`, 6);
  work("grasp", "robotics", `${h100} --gpu-memory 19GiB`, 14);
  work("sweep-lr", "vision", `${h100} --gpu-memory 30GiB`, 12);
  work("policy", "robotics", "--mig 3g.20gb", 16);
  for (const [index, held] of [2, 4, 2].entries())
    work(`lab-${index}`, "course", "--mig 1g.5gb", held);
  work("diarize", "speech", "--mig 4g.20gb", 10);
  work("project-b", "course", "--mig 2g.10gb", 8);
  const notebook = server.as(
    ada,
    "instance create notebook --project speech --size l40s.1of2 -- gpu-work 9GiB 10m",
  ).id;
  work("sim-to-real", "robotics", h100, 2);
  server.as(ada, "run -d --name broken --gpus 0 -- ls /nowhere");
  server.as(ada, "run -d --name sweep --gpus 0 --array 1-3 -- true");
  const longName = "fine-tuning-of-the-large-detector-on-night-time-images-v2";
  server.as(ada, `instance create ${longName} --project vision`);
  const gpu = server.as(
    ada,
    "gpu allocate --project vision --model nvidia-h100-80gb --gpu-memory 8GiB",
  ).id;
  server.as(ada, `gpu attach ${gpu} ${longName}`);
  return notebook;
}

test("the pages of a new server", async ({ server, page }) => {
  await server.start();
  await page.goto(server.url);
  await inspect(page, "sign-in");
  await server.signIn(page, 0);
  await inspectAll(page, server, lists, "empty");
});

test("the pages of a busy server", async ({ server, page }) => {
  await server.start({ cards });
  server.breakCard(1, "ecc");
  const notebook = fill(server);
  const outsider = spawn(`${server.folder}/state/demo/bin/gpu-fill`, ["10GiB", "10m"]);
  try {
    await page.goto(server.as<{ url: string }>(0, `console --user ${ada} --admin`).url);
    await expect(page.getByText("1 outside")).toBeVisible();
    await expect(page.getByText("faulty")).toBeVisible();
    await inspectAll(
      page,
      server,
      [
        ...lists.slice(2),
        "projects/vision",
        `users/${ada}`,
        "jobs/job-1",
        "jobs/job-14",
        "jobs?open=array-16",
        "",
        "launch",
      ],
      "full",
    );
    await page.getByRole("radio", { name: "h100-80gb.1of2" }).check();
    await expect(page.getByText("Counts as")).toBeVisible();
    await inspect(page, "full-launch-chosen");
    await page.goto(`${server.url}/#/instances/${notebook}`);
    await button(page, "Open a terminal").click();
    await expect(page.locator(".xterm-rows")).toContainText("$");
    await inspect(page, "full-instance");
    await button(page, "Resize").click();
    await inspect(page, "full-resize");
    await page.goto(`${server.url}/#/`);
    await page.getByRole("button", { name: "GPU 4" }).click();
    await inspect(page, "full-card");
  } finally {
    outsider.kill();
    server.breakCard(1, "");
  }
});
