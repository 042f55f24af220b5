import { answer, api, Refusal } from "./client";
import { setSessionKey } from "./key";
import type { Schemas } from "./types";

export async function signIn(body: Schemas["SignIn"]): Promise<void> {
  setSessionKey((await answer(api.POST("/v1/sign-in", { body }))).key);
}

export async function signOut(): Promise<void> {
  await api.DELETE("/v1/session");
  setSessionKey(null);
}

export async function goToProvider(): Promise<void> {
  const { url, verifier } = await answer(api.POST("/v1/sign-in/provider"));
  sessionStorage.setItem("verifier", verifier);
  sessionStorage.setItem("wanted", location.hash);
  location.assign(url);
}

/** Whether the address is a link's, or what the provider sends a browser back to. */
export function isSigningIn(path: string[]): boolean {
  return path[0] === "link" || new URLSearchParams(location.search).has("state");
}

/** For such an address, which it then takes out of the history. */
export async function finishSignIn(): Promise<void> {
  const back = new URLSearchParams(location.search);
  const [state, code] = [back.get("state"), back.get("code")];
  try {
    if (state === null) await signIn({ link: location.hash.slice("#/link/".length) });
    else if (code)
      await signIn({ code, state, verifier: sessionStorage.getItem("verifier") ?? "" });
    else
      throw new Refusal(
        "unauthenticated",
        `the provider did not sign you in (${back.get("error")}).\nTry again.`,
      );
  } finally {
    history.replaceState(null, "", `/${sessionStorage.getItem("wanted") ?? ""}`);
    sessionStorage.clear();
    dispatchEvent(new Event("hashchange"));
  }
}
