import { api, at } from "../../api/client";
import { useCaller, useGpuCatalog, useLive, useNodes } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { model, none } from "../../format";
import { Ask } from "../../ui/actions";
import { given, givenNumber, type FieldSpec } from "../../ui/Field";
import { Loaded, Page } from "../../ui/layout";
import { State } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";

type Pool = Schemas["Pool"];
type Count = "num_nodes" | "min_nodes" | "max_nodes";

function countFields(pool?: Pool): Record<Count, FieldSpec & { value: string }> {
  const field = (label: string, key: Count) => ({
    label,
    type: "number" as const,
    value: String(pool?.[key] ?? ""),
  });
  return {
    num_nodes: field("Nodes", "num_nodes"),
    min_nodes: field("Fewest nodes", "min_nodes"),
    max_nodes: field("Most nodes", "max_nodes"),
  };
}

function countsIn(typed: Record<Count, string>, pool?: Pool) {
  const changed = (key: Count) =>
    givenNumber(typed[key]) === pool?.[key] ? undefined : givenNumber(typed[key]);
  return {
    num_nodes: changed("num_nodes"),
    min_nodes: changed("min_nodes"),
    max_nodes: changed("max_nodes"),
  };
}

function Create() {
  const [nodes, catalog] = [useNodes().data, useGpuCatalog().data];
  if (!nodes || !catalog) return null;
  const sparesFirst = nodes.toSorted((a, b) => Number(!b.pool) - Number(!a.pool));
  // The others are for nodes that are still to be provisioned.
  const models = new Set([
    ...sparesFirst.flatMap((node) => node.models ?? []),
    ...catalog.map((offer) => offer.model),
  ]);
  return (
    <Ask
      label="New pool"
      title="New pool"
      verb="Create"
      look="primary"
      fields={{
        name: { label: "Name", required: true },
        type: {
          label: "Model",
          options: [...models].map((name): [string, string] => [name, model(name)]),
        },
        count: {
          label: "GPUs in each node",
          type: "number",
          required: true,
          value: String(sparesFirst[0]?.installed_cards ?? ""),
        },
        partition: {
          label: "Partition size",
          placeholder: "whole cards",
          hint: "Such as 1g.5gb, or auto to cut on demand.",
        },
        ...countFields(),
      }}
      run={(typed) => {
        const cut = given(typed.partition) ? `,gpu-partition-size=${typed.partition.trim()}` : "";
        return api.POST("/v1/pools", {
          body: {
            name: typed.name.trim(),
            accelerator: `type=${typed.type},count=${typed.count}${cut}`,
            ...countsIn(typed),
          },
        });
      }}
    />
  );
}

function Actions({ pool }: { pool: Pool }) {
  const path = at({ pool: pool.name });
  if (!useCaller().administrator) return null;
  return (
    <div className="actions">
      <Ask
        label="Resize"
        title={`Resize ${pool.name}`}
        fields={countFields(pool)}
        run={(typed) => api.PATCH("/v1/pools/{pool}", { ...path, body: countsIn(typed, pool) })}
      />
      <Ask
        label="Delete"
        title={`Delete ${pool.name}?`}
        look="danger"
        run={() => api.DELETE("/v1/pools/{pool}", path)}
      >
        Its nodes take no new work, and leave it as they empty.
      </Ask>
    </div>
  );
}

/** A settled pool has only gone as far as it can. */
function stateOf(pool: Pool): string {
  if (pool.deleting) return "draining";
  if (!pool.settled) return "setting-up";
  if (pool.nodes.some(({ state }) => state === "blocked")) return "blocked";
  return pool.nodes.length < pool.num_nodes ? "short" : "ready";
}

const columns: Column<Pool>[] = [
  { name: "Pool", cell: ({ name }) => <strong>{name}</strong> },
  {
    name: "State",
    kind: "text",
    cell: (pool) => (
      <>
        <State of={stateOf(pool)} />{" "}
        <small>{pool.notice ?? pool.nodes.find(({ message }) => message)?.message}</small>
      </>
    ),
  },
  { name: "Each node", cell: (pool) => `${pool.count} × ${model(pool.model)}`, isMinor: true },
  { name: "Partitions", cell: (pool) => pool.partition_size ?? none, isMinor: true },
  { name: "Nodes", kind: "number", cell: ({ nodes }) => nodes.length },
  {
    name: "Range",
    kind: "number",
    cell: (pool) => `${pool.min_nodes} to ${pool.max_nodes}`,
    isMinor: true,
  },
  { name: "Devices", kind: "number", cell: ({ devices }) => devices, isMinor: true },
  { name: "Actions", kind: "actions", cell: (pool) => <Actions pool={pool} /> },
];

export function Pools() {
  const { administrator, capabilities } = useCaller();
  const hasPools = capabilities.pools;
  return (
    <Page title="Pools" actions={hasPools && administrator && <Create />}>
      <div className="panel">
        <Loaded
          query={useLive(["pools"], ["pools", "nodes", "samples"], () => api.GET("/v1/pools"))}
        >
          {(pools) => (
            <Table
              name="Pools"
              rows={pools}
              columns={columns}
              keyOf={({ name }) => name}
              empty={
                hasPools
                  ? "There is no pool yet. A node takes work only once it is in one."
                  : "Pools group the nodes of a Kubernetes cluster. One server needs none."
              }
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
