import createClient from "openapi-fetch";
import type { paths } from "../../generated/api";
import { sessionKey, setSessionKey } from "./key";
import type { Schemas } from "./types";

/** The server's own words: what happened, and on a second line what to do. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
    /** The key of the request that is at fault. */
    readonly field?: string,
  ) {
    super(message);
  }
}

const unreachable = () =>
  new Refusal("unavailable", "the server does not answer.\nTry again when it is back.");

const isSigningIn = (request: Request) => new URL(request.url).pathname.startsWith("/v1/sign-in");
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** Obeys a server that asks it to slow down, and repeats a change whose answer was lost. */
async function exchange(request: Request): Promise<Response> {
  const changes = request.method !== "GET";
  if (changes) request.headers.set("Idempotency-Key", crypto.randomUUID());
  // A sign-in has no caller yet for a key to belong to, and its 429 lasts a minute.
  for (let tries = isSigningIn(request) ? 1 : 6; ; tries--) {
    const response = await fetch(request.clone()).catch(() => null);
    const isLost = changes && (!response || response.status === 502 || response.status === 504);
    if (tries > 1 && (isLost || response?.status === 429)) {
      await sleep(1000 * Number(response?.headers.get("Retry-After") ?? 0.5));
    } else if (response) {
      return response;
    } else {
      throw unreachable();
    }
  }
}

/** As `fetch`, with the session's key. Anything but a success is thrown as a Refusal. */
export async function send(request: Request): Promise<Response> {
  const key = sessionKey();
  if (key) request.headers.set("Tranche-Key", key);
  const response = await exchange(request);
  if (response.ok) return response;
  if (response.status === 401 && !isSigningIn(request) && key === sessionKey())
    setSessionKey(null, "forced");
  const body = (await response.json().catch(() => null)) as Partial<Schemas["Error"]> | null;
  throw body?.error
    ? new Refusal(body.error.code, body.error.message, body.error.field)
    : unreachable();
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
  const url = new URL(path, location.origin.replace(/^http/, "ws"));
  url.searchParams.set("key", sessionKey() ?? "");
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  return socket;
}
