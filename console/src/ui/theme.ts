import { useSyncExternalStore } from "react";

const name = "tranche-theme";
// A copy, because Chromium sends no event for a change that a read of `matches` has already seen.
let systemIsDark = false;

function isDark(): boolean {
  return (localStorage.getItem(name) ?? (systemIsDark ? "dark" : "light")) === "dark";
}

function apply(): void {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  dispatchEvent(new Event(name));
}

export function followTheme(): void {
  function follow({ matches }: { matches: boolean }) {
    systemIsDark = matches;
    apply();
  }
  const query = matchMedia("(prefers-color-scheme: dark)");
  query.addEventListener("change", follow);
  // The theme may be switched in another tab.
  addEventListener("storage", apply);
  follow(query);
}

/** Going back to the system's own theme follows the system again. */
export function switchTheme(): void {
  if (isDark() !== systemIsDark) localStorage.removeItem(name);
  else localStorage.setItem(name, isDark() ? "light" : "dark");
  apply();
}

function subscribe(changed: () => void): () => void {
  addEventListener(name, changed);
  return () => removeEventListener(name, changed);
}

export function useIsDark(): boolean {
  return useSyncExternalStore(subscribe, isDark);
}
