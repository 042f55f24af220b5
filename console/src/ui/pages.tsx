import { useFilter } from "../router";

/** Turns the pages of a list that is read from the newest. The address has where each began. */
export function usePages() {
  const [turned, setTurned] = useFilter("before");
  const starts = turned.split(" ").filter(Boolean);
  const turn = (label: string, to: (string | number)[]) => (
    <button type="button" data-repeats onClick={() => setTurned(to.join(" "))}>
      {label}
    </button>
  );
  return {
    before: starts.at(-1),
    /** `last` ends the page that is shown, if that is full. */
    buttons: (last: string | number | undefined) =>
      (last !== undefined || starts.length > 0) && (
        <div className="actions">
          {starts.length > 0 && turn("Newer", starts.slice(0, -1))}
          {last !== undefined && turn("Older", [...new Set([...starts, String(last)])])}
        </div>
      ),
  };
}
