import { useEffect, useRef, useState } from "react";
import { api } from "../../api/client";
import { Action } from "../../ui/actions";
import { Panel } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import { forgetShell, shellOf } from "./shells";
import type { Wiring } from "./terminal";

type Target = Omit<Wiring, "onEnd">;

function Screen({ job, path, isSerial, onRetry }: Target & { onRetry: () => void }) {
  const box = useRef<HTMLDivElement>(null);
  const [end, setEnd] = useState<{ refusal?: Error }>();
  useEffect(() => {
    const onEnd = (refusal?: Error) => setEnd({ refusal });
    const closing = import("./terminal").then(
      ({ openTerminal }) =>
        box.current && openTerminal(box.current, { job, path, isSerial, onEnd }),
      () => onEnd(new Error("the terminal could not be loaded.\nReload the page.")),
    );
    return () => void closing.then((close) => close?.());
  }, [job, path, isSerial]);
  return (
    <>
      <div className="terminal-frame" hidden={Boolean(end?.refusal)}>
        <div ref={box} />
      </div>
      <Problem error={end?.refusal} />
      {!end?.refusal && (
        <small role="status">
          {end
            ? "The shell has ended, or the connection to it has."
            : "Ctrl+Shift+V pastes. Shift+Tab leaves the terminal. Its programs go on when you leave this page."}
        </small>
      )}
      {end && (
        <div>
          <button type="button" onClick={onRetry}>
            Connect again
          </button>
        </div>
      )}
    </>
  );
}

/** One that this tab left open is opened again, once its job runs. */
export function TerminalPanel({ isPaused, ...target }: Target & { isPaused: boolean }) {
  const { job, isSerial } = target;
  const [isOpen, setOpen] = useState(shellOf(job) !== undefined);
  const [connections, setConnections] = useState(0);
  if (isOpen && !isPaused && connections === 0) setConnections(1);
  const name = isSerial ? "serial console" : "terminal";
  async function close() {
    await api.DELETE("/v1/jobs/{job}/terminal", {
      params: { path: { job }, query: { keep: shellOf(job) } },
    });
    forgetShell(job);
    setOpen(false);
    setConnections(0);
  }
  if (isPaused && !isOpen) return null;
  return (
    <Panel
      title={isPaused ? "Terminal, paused" : "Terminal"}
      actions={
        isOpen ? (
          <Action label={`Close the ${name}`} run={close} />
        ) : (
          <button type="button" onClick={() => setOpen(true)}>
            Open a {name}
          </button>
        )
      }
    >
      {connections > 0 && (
        <Screen key={connections} {...target} onRetry={() => setConnections(connections + 1)} />
      )}
    </Panel>
  );
}
