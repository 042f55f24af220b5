import { useSyncExternalStore } from "react";

const name = "tranche-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function isDark(): boolean {
  return (localStorage.getItem(name) ?? (systemIsDark.matches ? "dark" : "light")) === "dark";
}

function apply(): void {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  dispatchEvent(new Event(name));
}

export function followTheme(): void {
  systemIsDark.addEventListener("change", apply);
  apply();
}

/** Going back to the system's own theme follows the system again. */
export function switchTheme(): void {
  if (isDark() !== systemIsDark.matches) localStorage.removeItem(name);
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
