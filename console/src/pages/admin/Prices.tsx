import { api, at } from "../../api/client";
import { useGpuCatalog, useLive, useSizes } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { moment, number } from "../../format";
import { Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { Loaded, Page } from "../../ui/layout";
import { State } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";
import { isOffered } from "../launch/SizePicker";

const columns: Column<Schemas["Price"]>[] = [
  { name: "Model or size", cell: ({ subject }) => <strong>{subject}</strong> },
  { name: "Credits an hour", kind: "number", cell: (price) => number(price.credits_per_hour) },
  {
    name: "While unused",
    kind: "number",
    cell: (price) => number(price.reserved_credits_per_hour),
    isMinor: true,
  },
  { name: "From", cell: ({ from }) => moment(from), isMinor: true },
  { name: "State", cell: ({ state }) => <State of={state} /> },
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
          label: "Model or size",
          required: true,
          options: [...models, ...sizes],
          hint: "A slice costs its part of its model’s price, unless its size has one.",
        },
        price: { label: "Credits an hour", hint: "Leave it blank to take the price away." },
        reserved: { label: "While reserved and unused", placeholder: "half of that" },
        from: { label: "From", type: "date", hint: "Leave it blank for now." },
      }}
      run={({ subject, price, reserved, from }) =>
        api.PUT("/v1/prices/{subject}", {
          ...at({ subject }),
          body: {
            credits_per_hour: given(price) ?? null,
            reserved: given(reserved),
            from: given(from),
          },
        })
      }
    />
  );
}

export function Prices() {
  return (
    <Page title="Prices" actions={<SetPrice />}>
      <div className="panel">
        <Loaded
          query={useLive(["prices"], ["prices"], () =>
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
