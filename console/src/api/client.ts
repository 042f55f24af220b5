import createClient from "openapi-fetch";
import type { paths } from "../../generated/api";
import { sessionKey, setSessionKey } from "./key";
import type { Schemas } from "./types";

/** The server's own words: what happened, and on a second line what to do. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const unreachable = () =>
  new Refusal("unavailable", "the server does not answer.\nTry again when it is back.");

/** As `fetch`, with the session's key. Anything but a success is thrown as a Refusal. */
export async function send(request: Request): Promise<Response> {
  const key = sessionKey();
  if (key) request.headers.set("Tranche-Key", key);
  const response = await fetch(request).catch(() => {
    throw unreachable();
  });
  if (response.ok) return response;
  const isSigningIn = new URL(request.url).pathname.startsWith("/v1/sign-in");
  if (response.status === 401 && !isSigningIn && key === sessionKey()) setSessionKey(null);
  const body = (await response.json().catch(() => null)) as Partial<Schemas["Error"]> | null;
  throw body?.error ? new Refusal(body.error.code, body.error.message) : unreachable();
}

export const api = createClient<paths>({ fetch: send });

/** The body of a call of `api`, which `send` lets through only if it succeeded. */
export async function answer<Data>(call: Promise<{ data?: Data }>): Promise<Data> {
  return (await call).data as Data;
}

/** The options of a call whose path has names in it. */
export function at<Names>(path: Names) {
  return { params: { path } };
}

export function openSocket(path: string): WebSocket {
  const socket = new WebSocket(
    `${location.origin.replace(/^http/, "ws")}${path}?key=${sessionKey()}`,
  );
  socket.binaryType = "arraybuffer";
  return socket;
}
