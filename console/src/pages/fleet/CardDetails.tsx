import { api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Card, Slice } from "../../api/types";
import { duration, memory, none, number, percent, slice as sliceText } from "../../format";
import { href } from "../../router";
import { Chart } from "../../ui/Chart";
import { Dialog } from "../../ui/Dialog";
import { ProjectName } from "../../ui/marks";
import { Notice, Warnings } from "../../ui/messages";
import { Table } from "../../ui/Table";
import { Draining } from "../admin/Draining";
import { CardBar } from "./CardTile";

function LastHour({ uuid }: { uuid: string }) {
  const history = useLive(
    ["card-history", uuid],
    [],
    () => api.GET("/v1/history", { params: { query: { name: uuid } } }),
    { refetchInterval: 10_000 },
  );
  const points = history.data?.[0]?.points ?? [];
  if (points.length === 0) return null;
  const of = (key: "allocated" | "memory" | "busy") =>
    points.map((point) => point[key] && 100 * point[key]);
  return (
    <Chart
      summary="The card in the last hour"
      unit="%"
      top={100}
      times={points.map(({ at }) => at)}
      lines={[
        { name: "Allocated", values: of("allocated"), look: "dashed" },
        { name: "Memory", values: of("memory"), look: "area" },
        { name: "Busy", values: of("busy"), colour: "second" },
      ]}
    />
  );
}

function Holder({ slice }: { slice: Slice }) {
  // Only a job that the caller may see comes with its processes.
  if (!slice.processes) return slice.job;
  return (
    <a href={slice.instance ? href("instances", slice.instance) : href("jobs", slice.job)}>
      {slice.name ?? slice.job}
    </a>
  );
}

export function CardDetails({
  card,
  node,
  onClose,
}: {
  card: Card;
  node: string;
  onClose: () => void;
}) {
  return (
    <Dialog title={`GPU ${card.index} of ${node}`} isWide onClose={onClose}>
      {(close) => (
        <>
          <p className="quiet">
            {card.product} · {memory(card.memory_mib)} · {card.uuid}
          </p>
          {card.fault && <Notice tone="bad">{card.fault}</Notice>}
          <Warnings of={[card.drained && `Out of service: ${card.drained}`]} />
          <CardBar card={card} hasWords />
          <Table
            name="Slices"
            rows={card.slices}
            keyOf={({ job }) => job}
            empty="Nothing is allocated on it."
            columns={[
              { name: "Holder", cell: (slice) => <Holder slice={slice} /> },
              { name: "User", cell: ({ user }) => user, isMinor: true },
              {
                name: "Project",
                cell: ({ project }) => <ProjectName name={project} isLink={false} />,
              },
              { name: "Slice", cell: sliceText, isMinor: true },
              {
                name: "Counts as",
                kind: "number",
                cell: ({ gpus }) => number(gpus),
                isMinor: true,
              },
              {
                name: "Memory used",
                kind: "number",
                cell: (slice) => memory(slice.used_memory_mib),
              },
              { name: "Busy", kind: "number", cell: (slice) => percent(slice.utilization_percent) },
              {
                name: "Idle for",
                kind: "number",
                cell: ({ idle_seconds: idle }) => duration(idle || null),
                isMinor: true,
              },
            ]}
          />
          {card.outside_processes.length > 0 && (
            <Table
              name="Outside processes"
              rows={card.outside_processes}
              keyOf={({ pid }) => pid}
              empty=""
              columns={[
                {
                  name: "Outside process",
                  cell: ({ program, pid }) => `${program ?? "unknown"} (pid ${pid})`,
                },
                { name: "User", cell: ({ user }) => user ?? none },
                {
                  name: "Memory used",
                  kind: "number",
                  cell: (process) => memory(process.memory_mib),
                },
              ]}
            />
          )}
          <LastHour uuid={card.uuid} />
          <footer>
            <Draining
              node={node}
              card={card.index}
              isOut={card.drained !== null || !card.healthy}
            />
            <button type="button" onClick={close}>
              Close
            </button>
          </footer>
        </>
      )}
    </Dialog>
  );
}
