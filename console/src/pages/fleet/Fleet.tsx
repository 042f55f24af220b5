import { useDeferredValue, useState } from "react";
import { api } from "../../api/client";
import { holdings, useLive, useStatus } from "../../api/queries";
import type { Card, Status } from "../../api/types";
import { counted, duration, matches, number, percent } from "../../format";
import { href, useFilter } from "../../router";
import { Field } from "../../ui/Field";
import { Empty, Figures, Loaded, Page, Panel } from "../../ui/layout";
import { ProjectName, QuotaBar } from "../../ui/marks";
import { Warnings } from "../../ui/messages";
import { CardDetails } from "./CardDetails";
import { CardTile } from "./CardTile";
import { Reservations } from "./Reservations";
import { conditionOf } from "./pieces";

/** With more, each is drawn small. */
const mostLargeCards = 48;

function Totals({ status }: { status: Status }) {
  const { cards, allocated_gpus: allocated, reserved_gpus: reserved, used_gpus: used } = status;
  const out = cards.length - status.cards_in_service;
  const share = (part: number) =>
    cards.length > 0 ? percent((100 * part) / cards.length) : undefined;
  return (
    <Figures
      of={[
        { name: "GPUs", value: number(cards.length) },
        {
          name: "Allocated",
          value: number(allocated),
          note: reserved > 0 ? `${number(reserved)} reserved` : share(allocated),
        },
        { name: "Really used", value: number(used), note: share(used) },
        {
          name: "Running",
          value: number(status.running),
          note: status.suspended ? `${status.suspended} paused` : undefined,
        },
        { name: "Waiting", value: number(status.queued) },
        { name: "Out of service", value: number(out), isBad: out > 0 },
      ]}
    />
  );
}

function wordsOf(card: Card) {
  const outside = card.outside_processes.length > 0 ? "outside" : "";
  return [
    card.node,
    card.model,
    conditionOf(card),
    conditionOf(card) === "healthy" ? "" : "out of service",
    outside,
    ...card.slices.flatMap(({ project, user, name, job }) => [project, user, name, job]),
  ];
}

function Tiles({
  status,
  search,
  onOpen,
}: {
  status: Status;
  search: string;
  onOpen: (uuid: string) => void;
}) {
  const found = search
    ? status.cards.filter((card) => matches(search, wordsOf(card)))
    : status.cards;
  const byNode = new Map<string, Card[]>();
  for (const card of found) {
    const node = card.node ?? status.name;
    byNode.set(node, [...(byNode.get(node) ?? []), card]);
  }
  const isSmall = found.length > mostLargeCards;
  if (found.length === 0)
    return (
      <Empty>
        {search
          ? "No card matches."
          : "There are no cards yet. An administrator adds them by making a pool."}
      </Empty>
    );
  return (
    <div className={isSmall ? "nodes small" : "nodes"}>
      {[...byNode].map(([node, cards]) => (
        <div key={node} className="node">
          {status.capabilities?.multi_node && <h3 title={node}>{node}</h3>}
          <div className="cards">
            {cards.map((card) => (
              <CardTile key={card.uuid} card={card} isSmall={isSmall} onOpen={onOpen} />
            ))}
          </div>
        </div>
      ))}
    </div>
  );
}

function Cards({ status, search }: { status: Status; search: string }) {
  const [opened, setOpened] = useState<string>();
  const open = status.cards.find(({ uuid }) => uuid === opened);
  // Or its dialog would open by itself when its node came back.
  if (opened && !open) setOpened(undefined);
  return (
    <>
      <Tiles status={status} search={search} onOpen={setOpened} />
      <Reservations all={status.reservations} search={search} />
      {open && (
        <CardDetails
          card={open}
          node={open.node ?? status.name}
          onClose={() => setOpened(undefined)}
        />
      )}
    </>
  );
}

function Holders({ status }: { status: Status }) {
  const own = new Set(status.projects.map(({ name }) => name));
  const others = new Set(
    [...status.cards.flatMap(({ slices }) => slices), ...status.reservations]
      .map(({ project }) => project)
      .filter((name) => !own.has(name)),
  );
  return (
    <Panel title="Projects">
      <ul className="rows">
        {status.projects.map((project) => (
          <li key={project.name}>
            <ProjectName name={project.name} />
            <small>
              {number(project.allocated)} of {number(project.quota)}
              {project.borrowed > 0 && `, ${number(project.borrowed)} borrowed`}
            </small>
            <QuotaBar project={project} />
          </li>
        ))}
        {[...others].sort().map((name) => (
          <li key={name}>
            <ProjectName name={name} isLink={false} />
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function ByUser({ users }: { users: Status["users"] }) {
  if (users.length === 0) return null;
  return (
    <Panel title="Users">
      <ul className="rows">
        {users.map(
          ({ user, gpus, used_gpus: used, idle_gpus: idle, longest_idle_seconds: longest }) => (
            <li key={user}>
              <span>{user}</span>
              <small>
                {counted(gpus, "GPU")}, {number(used)} used
                {idle > 0 && `, ${number(idle)} idle for up to ${duration(longest)}`}
              </small>
            </li>
          ),
        )}
      </ul>
    </Panel>
  );
}

function Queue({ queued }: { queued: number }) {
  const next =
    useLive(["queue"], holdings, () => api.GET("/v1/queue", { params: { query: { limit: 6 } } }))
      .data ?? [];
  return (
    <Panel title="Waiting">
      {next.length === 0 ? (
        <Empty>
          {queued > 0 ? `${counted(queued, "job")} of other projects.` : "Nothing waits."}
        </Empty>
      ) : (
        <ul className="rows">
          {next.map((job) => (
            <li key={job.id}>
              <a href={href("jobs", job.id)}>{job.name ?? job.id}</a>
              <small>
                {job.user} · {job.reason.replaceAll("-", " ")}
              </small>
            </li>
          ))}
        </ul>
      )}
    </Panel>
  );
}

export function Fleet() {
  const query = useStatus();
  const [search, setSearch] = useFilter("q");
  const deferred = useDeferredValue(search);
  const { name, driver_version: driver } = query.data ?? {};
  return (
    <Page
      title="Fleet"
      beside={
        <span className="quiet">
          {name}
          {driver && ` · driver ${driver}`}
        </span>
      }
      actions={
        <a className="button primary" href={href("launch")}>
          Launch
        </a>
      }
    >
      <Loaded query={query}>
        {(status) => (
          <>
            <Warnings of={status.notices} />
            <Totals status={status} />
            <div className="split">
              <Panel
                title="Cards"
                actions={
                  <Field
                    label="Find"
                    type="search"
                    placeholder="project, user, model, faulty"
                    value={search}
                    onChange={setSearch}
                  />
                }
              >
                <Cards status={status} search={deferred} />
                <p className="key">
                  <span>
                    <i className="allocated" /> allocated
                  </span>
                  <span>
                    <i className="used" /> really used
                  </span>
                  <span>
                    <i className="outside" /> outside process
                  </span>
                  <span>
                    <i className="idle" /> idle partition
                  </span>
                </p>
              </Panel>
              <div className="stack">
                <Holders status={status} />
                <ByUser users={status.users} />
                <Queue queued={status.queued} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
