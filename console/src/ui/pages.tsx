import { useState } from "react";

/** Turns the pages of a list that is read from the newest. A new `filter` starts it afresh. */
export function usePages<Key>(filter: string) {
  const [turned, setTurned] = useState({ filter, starts: [] as Key[] });
  const starts = turned.filter === filter ? turned.starts : [];
  return {
    before: starts.at(-1),
    /** `last` ends the page that is shown, if that is full. */
    buttons: (last: Key | undefined) =>
      (last !== undefined || starts.length > 0) && (
        <div className="actions">
          {starts.length > 0 && (
            <button
              type="button"
              onClick={() => setTurned({ filter, starts: starts.slice(0, -1) })}
            >
              Newer
            </button>
          )}
          {last !== undefined && (
            <button type="button" onClick={() => setTurned({ filter, starts: [...starts, last] })}>
              Older
            </button>
          )}
        </div>
      ),
  };
}
