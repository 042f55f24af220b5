// Small things that stand in a line of text or a table's cell.

import type { Project } from "../api/types";
import { number } from "../format";
import { href } from "../router";
import { hueOf } from "./colours";
import type { Tone } from "./messages";

const tones: Record<string, Tone> = {
  running: "good",
  attached: "good",
  ready: "good",
  healthy: "good",
  current: "good",
  queued: "warning",
  pending: "warning",
  stopping: "warning",
  attaching: "warning",
  detaching: "warning",
  drained: "warning",
  degraded: "warning",
  draining: "warning",
  "setting-up": "warning",
  short: "warning",
  suspended: "info",
  allocated: "info",
  scheduled: "info",
  failed: "bad",
  faulty: "bad",
  blocked: "bad",
};

export function State({ of }: { of: string }) {
  return <span className={`state ${tones[of] ?? ""}`}>{of}</span>;
}

export function ProjectName({ name, isLink = true }: { name: string; isLink?: boolean }) {
  const Tag = isLink ? "a" : "span";
  return (
    <Tag className="project" style={hueOf(name)} href={isLink ? href("projects", name) : undefined}>
      {name}
    </Tag>
  );
}

/** Pale is allocated, solid is really used, hatched is borrowed, and the tick is the quota. */
export function QuotaBar({ project }: { project: Project }) {
  const { allocated, borrowed, used, quota, limit } = project;
  const part = (gpus: number) => `${(100 * gpus) / (Math.max(limit, allocated) || 1)}%`;
  const label = `${number(allocated)} allocated, ${number(borrowed)} borrowed, ${number(used)} used; quota ${number(quota)}, limit ${number(limit)}`;
  return (
    <span className="quota" role="img" aria-label={label} title={label} style={hueOf(project.name)}>
      <i className="allocated" style={{ width: part(allocated) }} />
      <i className="borrowed" style={{ left: part(allocated - borrowed), width: part(borrowed) }} />
      <i className="used" style={{ width: part(Math.min(used, allocated)) }} />
      {quota < limit && <i className="tick" style={{ left: part(quota) }} />}
    </span>
  );
}
