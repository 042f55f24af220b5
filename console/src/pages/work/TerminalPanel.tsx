import { useEffect, useRef, useState } from "react";
import { Panel } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import type { Wiring } from "./terminal";

function Screen({ path, isSerial }: Omit<Wiring, "onEnd">) {
  const box = useRef<HTMLDivElement>(null);
  const [end, setEnd] = useState<{ refusal?: Error }>();
  useEffect(() => {
    const closing = import("./terminal").then(
      ({ openTerminal }) =>
        box.current &&
        openTerminal(box.current, { path, isSerial, onEnd: (refusal) => setEnd({ refusal }) }),
      () => setEnd({ refusal: new Error("the terminal could not be loaded.\nReload the page.") }),
    );
    return () => void closing.then((close) => close?.());
  }, [path, isSerial]);
  return (
    <>
      <div className="terminal-frame" hidden={Boolean(end?.refusal)}>
        <div ref={box} />
      </div>
      <Problem error={end?.refusal} />
      {!end?.refusal && (
        <small role="status">
          {end
            ? "The shell has ended."
            : "Ctrl+Shift+V pastes. Shift+Tab leaves the terminal. Leaving this page ends the shell."}
        </small>
      )}
    </>
  );
}

/** Keep it through a pause, since its shell and all that runs in that would end with it. */
export function TerminalPanel({
  isPaused,
  ...wiring
}: Omit<Wiring, "onEnd"> & { isPaused: boolean }) {
  const [isOpen, setOpen] = useState(false);
  const name = wiring.isSerial ? "serial console" : "terminal";
  if (isPaused && !isOpen) return null;
  return (
    <Panel
      title={isPaused ? "Terminal, paused" : "Terminal"}
      actions={
        <button type="button" onClick={() => setOpen(!isOpen)}>
          {isOpen ? `Close the ${name}` : `Open a ${name}`}
        </button>
      }
    >
      {isOpen && <Screen {...wiring} />}
    </Panel>
  );
}
