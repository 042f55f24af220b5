// Addresses are kept after the #, so the server has one page to serve.

import { useEffect, useState, useSyncExternalStore } from "react";

function subscribe(changed: () => void): () => void {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function useRoute(): { path: string[]; query: URLSearchParams } {
  const [path = "", query] = useSyncExternalStore(subscribe, () => location.hash)
    .slice(1)
    .split("?");
  // No id or project's name has anything in it that needs encoding.
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query) };
}

export function href(...path: string[]): string {
  return `#/${path.join("/")}`;
}

export function go(...path: string[]): void {
  location.hash = href(...path);
}

/**
 * A filter that is kept in the address, so that it can be shared and outlasts a reload. Changing one
 * goes back to its list's first page.
 */
export function useFilter(name: string, usual = ""): [string, (value: string) => void] {
  const { path, query } = useRoute();
  function set(value: string) {
    if (name !== "open") query.delete("before");
    if (value === usual) query.delete(name);
    else query.set(name, value);
    history.replaceState(null, "", href(...path) + (query.size > 0 ? `?${query}` : ""));
    dispatchEvent(new Event("hashchange"));
  }
  return [query.get(name) ?? usual, set];
}

/** As `useState`, and kept with this entry of the history, so that it outlasts Back and a reload. */
export function useKept<Value extends object>(name: string, first: Value) {
  const kept = useState(() => ({
    ...first,
    ...(history.state as Record<string, Value> | null)?.[name],
  }));
  const [value] = kept;
  useEffect(() => history.replaceState({ [name]: value }, ""), [name, value]);
  return kept;
}
