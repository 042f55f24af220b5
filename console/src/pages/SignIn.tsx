import { useState } from "react";
import { api } from "../api/client";
import { useWasForcedOut } from "../api/key";
import { useLive } from "../api/queries";
import { goToProvider, signIn } from "../api/sign-in";
import logo from "../logo.svg";
import { Action, useChange } from "../ui/actions";
import { Command } from "../ui/Command";
import { Field } from "../ui/Field";
import { Notice } from "../ui/messages";

export function SignIn({ problem }: { problem?: Error }) {
  const provider = useLive(["ways"], [], () => api.GET("/v1/sign-in")).data?.provider;
  const [token, setToken] = useState("");
  const byToken = useChange("Sign in", () => signIn({ token }));
  const wasForcedOut = useWasForcedOut();
  return (
    <main className="sign-in">
      <h1>
        <img src={logo} alt="" /> Sign in to Tranche
      </h1>
      {problem ? (
        // As it is: a new link comes from a terminal.
        <Notice tone="bad">{problem.message}</Notice>
      ) : (
        wasForcedOut && (
          <Notice tone="warning">
            You were signed out: your session expired, or was ended on the server. Your jobs and
            instances go on.
          </Notice>
        )
      )}
      {provider && <Action label={`Sign in with ${provider}`} look="primary" run={goToProvider} />}
      <p>With an account on the server, run this there and open the link that it prints.</p>
      <Command text="tranche console" />
      <form
        onSubmit={(event) => {
          event.preventDefault();
          byToken.start();
        }}
      >
        <Field
          label="Or a token"
          type="password"
          required
          value={token}
          error={byToken.error?.message}
          onChange={setToken}
        />
        <button className={provider ? undefined : "primary"}>Sign in</button>
      </form>
    </main>
  );
}
