import { useCaller, useNodes } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { counted, memory, model, none, number } from "../../format";
import { href } from "../../router";
import { Loaded, Page } from "../../ui/layout";
import { State } from "../../ui/marks";
import { Table, type Column } from "../../ui/Table";
import { Draining } from "./Draining";

type Node = Schemas["Node"];

function Condition({ node }: { node: Node }) {
  const why = node.drained ?? node.obstacle;
  const { cards, cards_in_service: inService } = node;
  return (
    <>
      <State of={node.state} /> {why && <small>{why}</small>}{" "}
      {node.state === "degraded" && (
        <a href={`${href()}?q=out+of+service`}>
          {inService} of {counted(cards.length, "card")} in service
        </a>
      )}
    </>
  );
}

const columns: Column<Node>[] = [
  { name: "Node", cell: ({ name }) => <strong>{name}</strong> },
  { name: "State", kind: "text", cell: (node) => <Condition node={node} /> },
  { name: "Pool", cell: ({ pool }) => pool ?? none, isMinor: true },
  { name: "Zone", cell: ({ zone }) => zone, isMinor: true },
  {
    name: "Cards",
    kind: "text",
    isMinor: true,
    cell: ({ cards, models, installed_cards: installed }) =>
      `${installed ?? cards.length}: ${(models ?? [...new Set(cards.map((card) => card.model))]).map(model).join(", ")}`,
  },
  { name: "Driver", cell: (node) => node.driver_version, isMinor: true },
  {
    name: "CPUs",
    kind: "number",
    cell: (node) => `${number(node.allocated_cpus)} of ${number(node.cpus)}`,
    isMinor: true,
  },
  {
    name: "Memory",
    kind: "number",
    cell: (node) => `${memory(node.allocated_memory_mib)} of ${memory(node.memory_mib)}`,
    isMinor: true,
  },
  { name: "Running", kind: "number", cell: ({ running }) => running, isMinor: true },
  {
    name: "Actions",
    kind: "actions",
    cell: (node) => <Draining node={node.name} isOut={node.drained !== null} />,
  },
];

export function Nodes() {
  const { administrator } = useCaller();
  return (
    <Page title="Nodes">
      <div className="panel">
        <Loaded query={useNodes()}>
          {(nodes) => (
            <Table
              name="Nodes"
              rows={nodes}
              columns={columns}
              keyOf={({ name }) => name}
              empty="No node has reported yet."
            />
          )}
        </Loaded>
        {administrator && (
          <small>
            To drain one card, open it in <a href={href()}>the fleet</a>.
          </small>
        )}
      </div>
    </Page>
  );
}
