// What a reader finds and does on a page.

import type { Page } from "@playwright/test";

export const button = (page: Page, name: string) =>
  page.getByRole("main").getByRole("button", { name, exact: true });

/** Presses a button that asks first, fills its form in by label, and goes ahead. */
export async function answer(
  page: Page,
  name: string,
  values: Record<string, string> = {},
): Promise<void> {
  await button(page, name).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(values)) {
    const field = dialog.getByLabel(label, { exact: true });
    if (await field.evaluate((element) => element instanceof HTMLSelectElement))
      await field.selectOption(value);
    else await field.fill(value);
  }
  await dialog.getByRole("button").last().click();
}

/** The value beside a name, among a page's figures or facts. */
export const figure = (page: Page, name: string) =>
  page.locator("dl > div", { has: page.getByText(name, { exact: true }) }).locator("dd");

export const screenOf = (page: Page) => page.locator(".xterm-rows");
export const stateOn = (page: Page) => page.locator(".page-head .state");
export const outlook = (page: Page) => page.getByRole("region", { name: "Before you start" });
export const size = (page: Page, name: string) => page.getByRole("radio", { name });

/** To another address of the same page. In Firefox, `goto` would wait for a load that never comes. */
export const goWithin = (page: Page, url: string) =>
  page.evaluate((it) => location.assign(it), url);

export const visit = (page: Page, name: string) =>
  page.getByRole("navigation").getByRole("link", { name }).click();

export async function fillIn(page: Page, command: string, sizeName: string) {
  await visit(page, "Launch");
  await page.getByLabel("Command").fill(command);
  await size(page, sizeName).check();
}
