import { useState } from "react";
import { answer, api } from "../../api/client";
import type { Schemas } from "../../api/types";
import { Action, useChange } from "../../ui/actions";
import { Choice, Field } from "../../ui/Field";
import { Page, Panel } from "../../ui/layout";
import { Notice, Problem, Warnings } from "../../ui/messages";
import { Table } from "../../ui/Table";
import { download } from "../projects/csv";

type Difference = Schemas["AppliedSetup"];

const present = async () => (await answer(api.GET("/v1/setup"))).text;

function Changes({ of: { changes, dry_run: isTrial, kept, warnings } }: { of: Difference }) {
  return (
    <>
      {!isTrial && <Notice tone="good">It has been applied.</Notice>}
      <Warnings of={warnings} />
      <Table
        name="Changes"
        rows={changes}
        keyOf={({ action, subject }) => `${action} ${subject}`}
        empty="The server is as the file has it."
        columns={[
          { name: "Action", cell: ({ action }) => action },
          { name: "Subject", kind: "text", cell: ({ subject }) => subject },
          { name: "Details", kind: "text", cell: ({ details }) => details.join("; ") },
        ]}
      />
      {kept.length > 0 && <p>Not in the file, and kept: {kept.join(", ")}.</p>}
    </>
  );
}

/** What `tranche export` and `tranche apply` do. Nothing is applied before its difference is seen. */
export function Setup() {
  const [file, setFile] = useState({ text: "", prune: false });
  const [difference, setDifference] = useState<Difference>();
  const canApply = difference?.dry_run === true && difference.changes.length > 0;
  const send = useChange("Apply", () =>
    answer(api.POST("/v1/setup", { body: { ...file, source: "the file", dry_run: !canApply } })),
  );
  function edit(changes: Partial<typeof file>) {
    setFile((before) => ({ ...before, ...changes }));
    setDifference(undefined);
    send.forgetError();
  }
  return (
    <Page
      title="Set-up"
      actions={
        <Action
          label="Export"
          run={async () => download("tranche-setup.toml", await present(), "application/toml")}
        />
      }
    >
      <Panel
        title="Apply a file"
        actions={
          <Action
            label="Start from the present set-up"
            run={async () => edit({ text: await present() })}
          />
        }
      >
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            send.start(setDifference);
          }}
        >
          <Field
            label="The file"
            isCode
            required
            hint="Departments, projects, members, limits, prices and windows, as TOML."
            value={file.text}
            onChange={(text) => edit({ text })}
          />
          <Choice
            label="What the file lacks"
            options={[
              ["keep", "Keep what it lacks"],
              ["prune", "Remove what it lacks"],
            ]}
            value={file.prune ? "prune" : "keep"}
            onChange={(way) => edit({ prune: way === "prune" })}
          />
          <Problem error={send.error} />
          {difference && <Changes of={difference} />}
          <div className="actions">
            <button className="primary" aria-disabled={send.isPending}>
              {canApply ? "Apply" : "Show the difference"}
            </button>
          </div>
        </form>
      </Panel>
    </Page>
  );
}
