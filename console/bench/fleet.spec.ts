// bench/console_fleet.py runs this, with a sign-in link in LINK.

import { expect, test, type Page } from "@playwright/test";

const [cards, loads] = [1000, 9];

/** From the start of the navigation until every card has been drawn and the page is idle. */
function usableAfter(page: Page): Promise<number> {
  return page.evaluate(async (count) => {
    while (document.querySelectorAll(".card").length < count)
      await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    await new Promise((resolve) => requestIdleCallback(resolve));
    return performance.now();
  }, cards);
}

function kilobytesOf(page: Page, part: "page" | "data"): Promise<number> {
  return page.evaluate((isData) => {
    const entries = ["navigation", "resource"].flatMap(
      (type) => performance.getEntriesByType(type) as PerformanceResourceTiming[],
    );
    const firsts = new Map(entries.map((entry) => [entry.name, entry.transferSize]));
    return [...firsts].reduce(
      (sum, [name, bytes]) => sum + (name.includes("/v1/") === isData ? bytes / 1000 : 0),
      0,
    );
  }, part === "data");
}

test("the fleet of 1,000 cards", async ({ browser }) => {
  const signedIn = await browser.newPage({ ignoreHTTPSErrors: true });
  await signedIn.goto(process.env.LINK ?? "");
  await usableAfter(signedIn);
  const [url, storageState] = [signedIn.url(), await signedIn.context().storageState()];
  await signedIn.close();

  const times: number[] = [];
  let [files, data] = [0, 0];
  while (times.length < loads) {
    // Each has an empty cache.
    const page = await browser.newPage({ ignoreHTTPSErrors: true, storageState });
    await page.goto(url, { waitUntil: "commit" });
    times.push(Math.round(await usableAfter(page)));
    [files, data] = [await kilobytesOf(page, "page"), await kilobytesOf(page, "data")];
    await page.locator(".card").last().click();
    await expect(page.getByRole("dialog")).toBeVisible();
    await page.close();
  }
  times.sort((a, b) => a - b);
  console.log(`usable after ${times.join(", ")} ms (target: a median under 1000)`);
  console.log(
    `first load: ${files.toFixed(0)} kB of files and ${data.toFixed(0)} kB of data (target: under 400)`,
  );
});
