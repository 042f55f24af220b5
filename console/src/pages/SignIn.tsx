import { useState } from "react";
import { api } from "../api/client";
import { useLive } from "../api/queries";
import { goToProvider, signIn } from "../api/sign-in";
import logo from "../logo.svg";
import { Action, useChange } from "../ui/actions";
import { Command } from "../ui/Command";
import { Field } from "../ui/Field";
import { Problem } from "../ui/messages";

export function SignIn({ problem }: { problem?: Error }) {
  const provider = useLive(["ways"], [], () => api.GET("/v1/sign-in")).data?.provider;
  const [token, setToken] = useState("");
  const byToken = useChange("Sign in", () => signIn({ token }));
  return (
    <main className="sign-in">
      <h1>
        <img src={logo} alt="" /> Sign in to Tranche
      </h1>
      <Problem error={byToken.error ?? problem} />
      {provider && <Action label={`Sign in with ${provider}`} look="primary" run={goToProvider} />}
      <p>With an account on the server, run this there and open the link that it prints.</p>
      <Command text="tranche console" />
      <form
        onSubmit={(event) => {
          event.preventDefault();
          byToken.mutate();
        }}
      >
        <Field label="Or a token" type="password" required value={token} onChange={setToken} />
        <button className={provider ? undefined : "primary"}>Sign in</button>
      </form>
    </main>
  );
}
