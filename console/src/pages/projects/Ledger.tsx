import { answer, api, at } from "../../api/client";
import { useCaller, useLive } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { counted, duration, moment, number } from "../../format";
import { href, useFilter } from "../../router";
import { Action, Ask } from "../../ui/actions";
import { Choice, Field, given } from "../../ui/Field";
import { Loaded, Panel } from "../../ui/layout";
import { usePages } from "../../ui/pages";
import { Table, type Column } from "../../ui/Table";
import { download, ledgerAsCsv } from "./csv";

type Entry = Schemas["LedgerEntry"];

const pageLength = 20;

function What({ entry }: { entry: Entry }) {
  const { kind, user, holder, amount } = entry;
  if (kind === "closing") return `${user} closed the account`;
  if (kind === "grant") return `${amount.startsWith("-") ? "Taken back" : "Granted"} by ${user}`;
  const job = holder?.match(/^job-\d+/)?.[0];
  return (
    <>
      {job ? <a href={href("jobs", job)}>{job}</a> : holder} of {user}:{" "}
      {counted(entry.gpus ?? 0, "GPU")} {entry.reserved && "reserved "}for {duration(entry.seconds)}
    </>
  );
}

function Correct({ entry }: { entry: Entry }) {
  const { project, kind, amount } = entry;
  if (!useCaller().administrator || kind !== "grant" || Number(amount) <= 0) return null;
  return (
    <Ask
      label="Correct"
      title={`Correct the grant of ${counted(amount, "credit")}`}
      verb="Take back"
      fields={{
        amount: { label: "Amount to take back", required: true, value: amount },
        note: { label: "Note", value: `corrects the grant of ${amount} on ${entry.day}` },
      }}
      run={({ amount, note }) =>
        api.POST("/v1/projects/{project}/credits/revoke", {
          ...at({ project }),
          body: { amount, note: given(note) },
        })
      }
    >
      No entry is ever changed, so this adds one. If the grant was too small, grant the rest.
    </Ask>
  );
}

const columns: Column<Entry>[] = [
  {
    name: "Entry",
    kind: "text",
    cell: (entry) => (
      <>
        <What entry={entry} /> {entry.note && <q>{entry.note}</q>}
        <br />
        <small>{moment(entry.at)}</small>
      </>
    ),
  },
  { name: "Credits", kind: "number", cell: ({ amount }) => number(amount) },
  { name: "Balance after", kind: "number", cell: ({ balance }) => number(balance), isMinor: true },
  { name: "Actions", kind: "actions", cell: (entry) => <Correct entry={entry} /> },
];

async function everyEntry(filter: Record<string, string | undefined>): Promise<Entry[]> {
  const limit = 10_000;
  const entries: Entry[] = [];
  for (let isFull = true; isFull;) {
    const query = { ...filter, limit, before: entries.at(-1)?.number };
    const page = await answer(api.GET("/v1/ledger", { params: { query } }));
    entries.push(...page);
    isFull = page.length === limit;
  }
  return entries;
}

export function Ledger({ project }: { project: string }) {
  const [kind, setKind] = useFilter("entries");
  const pages = usePages();
  const [from, setFrom] = useFilter("first");
  const [to, setTo] = useFilter("last");
  const filter = { project, kind: given(kind), from: given(from), to: given(to) };
  const query = {
    ...filter,
    limit: pageLength,
    before: Number(pages.before) || undefined,
  };
  const ledger = useLive(["ledger", query], ["ledger"], () =>
    api.GET("/v1/ledger", { params: { query } }),
  );
  return (
    <Panel
      title="Ledger"
      actions={
        <>
          <Field label="First day" type="date" value={from} onChange={setFrom} />
          <Field label="Last day" type="date" value={to} onChange={setTo} />
          <Choice
            label="Entries"
            options={[
              ["", "All"],
              ["grant", "Grants"],
            ]}
            value={kind}
            onChange={setKind}
          />
          <Action
            label="Export the ledger"
            run={async () =>
              download(`ledger-${project}.csv`, ledgerAsCsv(await everyEntry(filter)))
            }
          />
        </>
      }
    >
      <Loaded query={ledger}>
        {(entries) => (
          <Table
            name="Entries"
            rows={entries}
            columns={columns}
            keyOf={({ number }) => number}
            empty="There is none yet. Work is entered when it ends, and each hour until then."
          />
        )}
      </Loaded>
      {pages.buttons(ledger.data?.[pageLength - 1]?.number)}
    </Panel>
  );
}
