import { expect, type Page } from "@playwright/test";
import { test } from "./server";

/** The colours, and the button that offers the others. */
async function expectTheme(page: Page, theme: "light" | "dark") {
  await expect(page.locator("html")).toHaveCSS("color-scheme", theme);
  const name = theme === "light" ? "Dark theme" : "Light theme";
  await expect(page.getByRole("button", { name })).toBeVisible();
}

/** Follows a link as soon as the system's theme changes, before the frame that tells the page. */
async function leaveAtNextChange(page: Page, address: string) {
  await page.evaluate((address) => {
    const isDark = () => matchMedia("(prefers-color-scheme: dark)").matches;
    const wasDark = isDark();
    // A timer would look only every 4 ms, and the frame often comes sooner.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      if (isDark() === wasDark) return port2.postMessage(null);
      location.hash = address;
      dispatchEvent(new Event("hashchange"));
    };
    port2.postMessage(null);
  }, address);
}

test("the theme follows the system even while a page is opening", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, 0);
  for (let turn = 0; turn < 10; turn++) {
    const colorScheme = turn % 2 ? "light" : "dark";
    await leaveAtNextChange(page, turn % 2 ? "#/jobs" : "#/instances");
    await page.emulateMedia({ colorScheme });
    await expectTheme(page, colorScheme);
  }
});

test("a chosen theme holds in every tab until it is given up", async ({ server, page }) => {
  await server.start();
  await server.signIn(page, 0);
  const other = await page.context().newPage();
  await other.goto(server.url);
  await expectTheme(other, "light");
  await page.getByRole("button", { name: "Dark theme" }).click();
  await expectTheme(other, "dark");
  await page.reload();
  await expectTheme(page, "dark");
  await page.getByRole("button", { name: "Light theme" }).click();
  await expectTheme(other, "light");
  await page.emulateMedia({ colorScheme: "dark" });
  await expectTheme(page, "dark");
});
