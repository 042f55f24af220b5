import { api, at } from "../../api/client";
import { useCaller, useGpuCatalog, useLive, useSizes } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { number } from "../../format";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Loaded, Page } from "../../ui/layout";
import { State } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";
import { isOffered } from "../launch/SizePicker";

type Price = Schemas["Price"];

const hostSubjects: [string, string][] = [
  ["cpu", "One CPU"],
  ["memory", "A GiB of host memory"],
  ["disk", "A GiB of disk"],
];

const setPrice = (subject: string, body: Schemas["NewPrice"]) =>
  api.PUT("/v1/prices/{subject}", { ...at({ subject }), body });

function Remove({ price }: { price: Price }) {
  const { subject, state } = price;
  if (!useCaller().administrator || state !== "current") return null;
  return (
    <Ask
      label="Remove"
      title={`Remove the price of ${subject}?`}
      look="danger"
      run={() => setPrice(subject, { credits_per_hour: null })}
    >
      A size then costs what its parts do. Anything else with no price is free.
    </Ask>
  );
}

const columns: Column<Price>[] = [
  { name: "Price of", cell: ({ subject }) => <strong>{subject}</strong> },
  { name: "Credits an hour", kind: "number", cell: (price) => number(price.credits_per_hour) },
  {
    name: "While unused",
    kind: "number",
    cell: (price) => number(price.reserved_credits_per_hour),
    isMinor: true,
  },
  { name: "From", cell: ({ day }) => day },
  { name: "State", cell: ({ state }) => <State of={state} /> },
  { name: "Actions", kind: "actions", cell: (price) => <Remove price={price} /> },
];

function SetPrice() {
  const models = (useGpuCatalog().data ?? [])
    .filter(({ cards }) => cards > 0)
    .map(({ model }) => model);
  const sizes = (useSizes().data ?? [])
    .filter((size) => size.gpus > 0 && isOffered(size))
    .map(({ name }) => name);
  return (
    <Ask
      label="Set a price"
      title="Set a price"
      verb="Set"
      look="primary"
      fields={{
        subject: {
          label: "Price of",
          required: true,
          options: [["", "Choose one"], ...models, ...sizes, ...hostSubjects],
          hint: "A slice costs its part of its model’s price, unless its size has one.",
        },
        credits_per_hour: { label: "Credits an hour", required: true },
        reserved: { label: "While reserved and unused", placeholder: "half of that" },
        from: {
          label: "From",
          type: "date",
          hint: "A day in the server’s time zone. Leave it blank for now.",
        },
      }}
      run={({ subject, credits_per_hour, reserved, from }) =>
        setPrice(subject, { credits_per_hour, reserved: given(reserved), from: given(from) })
      }
    />
  );
}

export function Prices() {
  return (
    <Page title="Prices" actions={useCaller().administrator && <SetPrice />}>
      <div className="panel">
        <Loaded
          query={useLive(["prices"], ["prices", "samples"], () =>
            api.GET("/v1/prices", { params: { query: { all: true } } }),
          )}
        >
          {(prices) => (
            <Table
              name="Prices"
              rows={prices}
              columns={columns}
              keyOf={({ subject, from }) => subject + from}
              empty="No price is set, so GPUs are metered and cost nothing."
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
