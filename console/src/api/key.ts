// The half of a session that the page holds. The other half is a cookie that it cannot read.

import { useSyncExternalStore } from "react";

const name = "tranche-key";
const ending = "tranche-ending";

export function sessionKey(): string | null {
  return localStorage.getItem(name);
}

/** "forced" is for a session that ended unasked. */
export function setSessionKey(key: string | null, how?: "forced"): void {
  localStorage.setItem(ending, how ?? "");
  if (key) localStorage.setItem(name, key);
  else localStorage.removeItem(name);
  // The browser tells only the other tabs.
  dispatchEvent(new Event("storage"));
}

function subscribe(changed: () => void): () => void {
  addEventListener("storage", changed);
  return () => removeEventListener("storage", changed);
}

export function useWasForcedOut(): boolean {
  return useSyncExternalStore(subscribe, () => localStorage.getItem(ending) === "forced");
}

export function useSessionKey(): string | null {
  return useSyncExternalStore(subscribe, sessionKey);
}
