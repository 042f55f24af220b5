import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

const looks = [
  { look: "wide", width: 1440, height: 860, colorScheme: "light" },
  { look: "narrow", width: 375, height: 760, colorScheme: "dark" },
] as const;

/** In each look: axe finds nothing serious, and it fits. With SCREENSHOTS set to a folder, it is saved there. */
export async function inspect(page: Page, name: string) {
  await expect(page.getByRole("heading", { level: 1, includeHidden: true })).toBeAttached();
  await expect(page.getByText("Loading…")).toHaveCount(0);
  for (const { look, width, height, colorScheme } of looks) {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    expect
      .soft(
        serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
        `${name}, ${look}`,
      )
      .toEqual([]);
    expect
      .soft(await page.evaluate(() => document.documentElement.scrollWidth), `${name}, ${look}`)
      .toBeLessThanOrEqual(width);
    const folder = process.env.SCREENSHOTS;
    await page.evaluate(() => scrollTo(0, 0));
    if (folder)
      await page.screenshot({
        path: `${folder}/${name.replace("/", "-")}-${look}.png`,
        fullPage: true,
      });
  }
}
