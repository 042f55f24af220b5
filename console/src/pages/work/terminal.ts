// Loaded only when a terminal is opened, since xterm.js is as large as all the rest.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { openSocket, send } from "../../api/client";
import { takeShell } from "./shells";

export interface Wiring {
  job: string;
  path: string;
  /** A VM's serial line has no size, and no shell for the server to keep. */
  isSerial?: boolean;
  /** With the refusal, if it never opened. */
  onEnd: (refusal?: Error) => void;
}

const ctrlC = "\x03";
const mostBehind = 8_000_000;

/** Output that is still to be drawn. A program can write it far faster than that can be done. */
function backlogOf(terminal: Terminal) {
  let chunks: Uint8Array[] = [];
  let bytes = 0;
  let isDrawing = false;
  function draw() {
    const next = chunks.shift();
    bytes -= next?.length ?? 0;
    isDrawing = next !== undefined;
    if (next) terminal.write(next, draw);
  }
  function skip() {
    chunks = chunks.slice(-1);
    bytes = chunks[0]?.length ?? 0;
  }
  function add(chunk: Uint8Array) {
    if (bytes > mostBehind) skip();
    chunks.push(chunk);
    bytes += chunk.length;
    if (!isDrawing) draw();
  }
  return { add, skip };
}

/** Returns what takes it away again. */
export async function openTerminal(box: HTMLElement, wiring: Wiring): Promise<() => void> {
  const { job, path, isSerial, onEnd } = wiring;
  const shell = await takeShell(job);
  const { fontFamily, backgroundColor: background, color: foreground } = getComputedStyle(box);
  const terminal = new Terminal({
    fontFamily,
    fontSize: 13,
    cursorBlink: true,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    theme: { background, foreground },
  });
  const fitter = new FitAddon();
  terminal.loadAddon(fitter);
  terminal.open(box);
  fitter.fit();
  // The keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));

  const socket = openSocket(isSerial ? path : `${path}?keep=${shell.number}`);
  const write = (bytes: Uint8Array) => socket.readyState === WebSocket.OPEN && socket.send(bytes);
  function tellSize() {
    const { cols, rows } = terminal;
    if (!isSerial) write(Uint8Array.of(0xff, cols >> 8, cols, rows >> 8, rows));
  }
  // Earlier output may ask the terminal questions, which were answered then.
  let isReplaying = false;
  terminal.onData((keys) => isReplaying || write(new TextEncoder().encode(keys)));
  terminal.onResize(tellSize);
  const backlog = backlogOf(terminal);
  terminal.onData((keys) => keys === ctrlC && backlog.skip());
  let earlier = isSerial ? 0 : undefined;
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    let bytes = new Uint8Array(data, earlier === undefined ? 4 : 0);
    earlier ??= new DataView(data).getUint32(0);
    if (earlier > 0) {
      const part = bytes.subarray(0, earlier);
      const isLast = (earlier -= part.length) === 0;
      isReplaying = true;
      terminal.write(part, () => (isReplaying = !isLast));
      bytes = bytes.subarray(part.length);
    }
    backlog.add(bytes);
  };
  // A refused socket does not say why, and the same request as a plain one does.
  socket.onclose = () => void send(new Request(path)).catch(onEnd);
  socket.onopen = () => {
    socket.onclose = () => onEnd();
    tellSize();
    terminal.focus();
    box.scrollIntoView({ block: "nearest" });
  };
  const watcher = new ResizeObserver(() => fitter.fit());
  watcher.observe(box);
  return () => {
    watcher.disconnect();
    socket.onclose = socket.onmessage = null;
    socket.close();
    terminal.dispose();
    shell.release();
  };
}
