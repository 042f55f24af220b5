import { useState } from "react";
import { answer, api, at } from "../api/client";
import { useCaller } from "../api/queries";
import { Action, useChange } from "../ui/actions";
import { Field } from "../ui/Field";
import { Page } from "../ui/layout";
import { Notice } from "../ui/messages";

const path = "/v1/device-logins/{code}";

/** Approves a `tranche login`. The code is never in a link, which somebody else could have sent. */
export function DeviceLogin() {
  const { user, administrator } = useCaller();
  const [code, setCode] = useState("");
  const [asker, setAsker] = useState<{ machine: string; address: string }>();
  const [isApproved, setApproved] = useState(false);
  const lookUp = useChange("Continue", async () =>
    setAsker(await answer(api.GET(path, at({ code: code.trim() })))),
  );
  async function approve() {
    await api.POST(path, at({ code: code.trim() }));
    setApproved(true);
  }
  return (
    <Page title="Log a terminal in">
      {isApproved ? (
        <p role="status">It is logged in. You can go back to the terminal.</p>
      ) : asker ? (
        <>
          <Notice tone="warning">
            A machine at {asker.address} that calls itself “{asker.machine}” will act as {user}
            {administrator && ", an administrator,"} for 90 days. Approve it only if you have just
            run <code>tranche login</code> yourself.
          </Notice>
          <Action label="Approve" look="primary" run={approve} />
        </>
      ) : (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            lookUp.start();
          }}
        >
          <Field
            label="The code that tranche login shows"
            required
            value={code}
            error={lookUp.error?.message}
            onChange={setCode}
          />
          <button className="primary">Continue</button>
        </form>
      )}
    </Page>
  );
}
