// A real OpenID provider, whose people are signed in by a form with one field.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { freePort } from "./server";

export const secret = "a secret+with/odd:characters";

export async function startProvider(redirect: string, people: Record<string, object>) {
  const port = await freePort();
  const issuer = `http://127.0.0.1:${port}`;
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: "tranche",
        client_secret: secret,
        redirect_uris: [redirect],
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    issueRefreshToken: () => true,
    jwks: {
      keys: [
        generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
      ],
    },
    cookies: { keys: [secret] },
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    features: { devInteractions: { enabled: false } },
    pkce: { methods: ["S256"], required: () => true },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email_verified: true, ...people[sub] }),
    }),
  });
  const answer = provider.callback();
  const server = createServer((request, response) => {
    const url = new URL(request.url ?? "", issuer);
    const accountId = url.searchParams.get("who");
    if (!url.pathname.startsWith("/interaction/")) return void answer(request, response);
    if (!accountId)
      return response
        .setHeader("Content-Type", "text/html")
        .end('<form><input name="who" aria-label="Who"></form>');
    const grant = new provider.Grant({ accountId, clientId: "tranche" });
    grant.addOIDCScope("openid email profile");
    void grant.save().then((grantId) =>
      provider.interactionFinished(request, response, {
        login: { accountId },
        consent: { grantId },
      }),
    );
  });
  await once(server.listen(port, "127.0.0.1").unref(), "listening");
  return issuer;
}
