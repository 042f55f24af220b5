/** The most of a log that is shown, in bytes or characters. */
export const longestTail = 200_000;

// eslint-disable-next-line no-control-regex -- These are what it removes.
const escapes = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))/g;

/** Near enough what a terminal would show: no colours, and of a progress bar its last state. */
export function asShown(written: string): string {
  const lastState = (line: string) => line.split("\r").findLast(Boolean) ?? "";
  return written.replace(escapes, "").split("\n").map(lastState).join("\n");
}
