import { useSyncExternalStore } from "react";
import { Refusal } from "../api/client";
import { Dialog } from "./Dialog";
import { Problem } from "./messages";

interface Refused {
  /** What was asked, as on its button. */
  label: string;
  error: Error;
}

let unread: Refused[] = [];
const watchers = new Set<() => void>();

function setUnread(all: Refused[]) {
  unread = all;
  for (const watcher of watchers) watcher();
}

function watch(watcher: () => void) {
  watchers.add(watcher);
  return () => void watchers.delete(watcher);
}

/** It is shown until it has been read, whatever becomes of the button or the page that asked. */
export function showRefusal(label: string, error: Error): void {
  // The sign-in page says that, and it would be stale after the next sign-in.
  if (error instanceof Refusal && error.code === "unauthenticated") return;
  setUnread([...unread, { label, error }]);
}

export function Refusals() {
  const all = useSyncExternalStore(watch, () => unread);
  return all.map((each, index) => (
    <Dialog
      key={`${index} ${each.error.message}`}
      title={`${each.label}: refused`}
      onClose={() => setUnread(unread.filter((other) => other !== each))}
    >
      {(close) => (
        <>
          <Problem error={each.error} />
          <footer>
            <button type="button" onClick={close}>
              Close
            </button>
          </footer>
        </>
      )}
    </Dialog>
  ));
}
