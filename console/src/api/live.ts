import { useQueryClient, type QueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, openSocket } from "./client";

/** The server speaks at least every 2 s. */
const longestSilence = 8000;
const betweenTries = 1000;
const shortestRest = 200;

/** Asks again for each query whose `topics` have changed, one batch at a time. */
function refresher(client: QueryClient): (topics: string[]) => void {
  let changed = new Set<string>();
  let isBusy = false;
  async function work() {
    isBusy = true;
    while (changed.size > 0 && !document.hidden) {
      const batch = changed;
      changed = new Set();
      const began = performance.now();
      await client.invalidateQueries({
        predicate: ({ meta }) =>
          batch.has("all") || (meta?.topics ?? []).some((topic) => batch.has(topic)),
      });
      // So that a large fleet, or a slow server, is asked less often.
      const rest = Math.max(shortestRest, 4 * (performance.now() - began));
      await new Promise((resolve) => setTimeout(resolve, Math.min(rest, 10_000)));
    }
    isBusy = false;
  }
  return (topics) => {
    for (const topic of topics) changed.add(topic);
    if (!isBusy) void work();
  };
}

/** Keeps every query fresh from the server's events. Returns whether the server has been lost. */
export function useLiveUpdates(): boolean {
  const client = useQueryClient();
  const [isLost, setLost] = useState(false);
  useEffect(() => {
    const refresh = refresher(client);
    let socket: WebSocket;
    let timer: number;
    function hangUp() {
      clearTimeout(timer);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
    }
    function lose() {
      hangUp();
      setLost(true);
      // A refused socket does not say why. If the session has ended, this finds out.
      api.GET("/v1/session").catch(() => undefined);
      timer = window.setTimeout(connect, betweenTries);
    }
    function expectNews() {
      clearTimeout(timer);
      timer = window.setTimeout(lose, longestSilence);
    }
    function connect() {
      let unread = "";
      socket = openSocket("/v1/events");
      socket.onopen = () => {
        setLost(false);
        refresh(["all"]);
      };
      socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
        expectNews();
        const lines = (unread + new TextDecoder().decode(data)).split("\n");
        unread = lines.pop() ?? "";
        refresh(lines.flatMap((line) => (JSON.parse(line) as { changed: string[] }).changed));
      };
      socket.onclose = lose;
      expectNews();
    }
    connect();
    return hangUp;
  }, [client]);
  return isLost;
}
