// The half of a session that the page holds. The other half is a cookie that it cannot read.

import { useSyncExternalStore } from "react";

const name = "tranche-key";

export function sessionKey(): string | null {
  return localStorage.getItem(name);
}

export function setSessionKey(key: string | null): void {
  if (key) localStorage.setItem(name, key);
  else localStorage.removeItem(name);
  // The browser tells only the other tabs.
  dispatchEvent(new Event("storage"));
}

function subscribe(changed: () => void): () => void {
  addEventListener("storage", changed);
  return () => removeEventListener("storage", changed);
}

export function useSessionKey(): string | null {
  return useSyncExternalStore(subscribe, sessionKey);
}
