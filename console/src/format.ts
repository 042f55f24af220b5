const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const fine = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });

export const none = "–";

/** The server counts GPUs in thousandths, and sends credits as text. Neither is rounded. */
export function number(value: number | string | null | undefined): string {
  if (value == null) return none;
  if (typeof value === "string") return exact.format(value as `${number}`);
  return (Math.abs(value) < 0.001 ? fine : plain).format(value);
}

export function memory(mib: number): string {
  return mib < 1024
    ? `${Math.round(mib)} MiB`
    : `${plain.format(Math.round(mib / 102.4) / 10)} GiB`;
}

export function percent(value: number | null | undefined): string {
  return value == null ? "unknown" : `${Math.round(value)}%`;
}

export function counted(count: number | string, noun: string): string {
  return `${number(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
}

export function rate(creditsPerHour: string | null | undefined): string {
  if (creditsPerHour == null) return none;
  return Number(creditsPerHour) === 0 ? "no charge" : `${counted(creditsPerHour, "credit")}/h`;
}

export function duration(seconds: number | null | undefined): string {
  if (seconds == null) return none;
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  return minutes > 0 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(seconds)}s`;
}

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function moment(iso: string | null | undefined): string {
  return iso ? moments.format(new Date(iso)) : none;
}

export const timeHint =
  "Such as 2027-01-15 09:00, tomorrow 9:00 or +2h, in the server’s time zone unless you name one.";

export function model(name: string): string {
  return name
    .replace(/^nvidia-/, "")
    .toUpperCase()
    .replace(/-(\d+)GB/, " $1GB");
}

export function slice(it: { kind: string; memory_mib: number; profile?: string | null }): string {
  if (it.profile) return `MIG ${it.profile}`;
  return it.kind === "whole"
    ? "whole card"
    : `${memory(it.memory_mib)} ${it.kind === "vgpu" ? "vGPU" : it.kind}`;
}

/** As a shell would read it back. */
export function commandLine(words: string[]): string {
  const quoted = (word: string) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  // These would reorder or break what is shown after them.
  return words
    .map(quoted)
    .join(" ")
    .replace(/[\u2028-\u202e\u2066-\u2069]/g, (it) => `\\u${it.charCodeAt(0).toString(16)}`);
}

/** Whether each word that was typed is in one of the texts, in any letter case. */
export function matches(typed: string, texts: (string | null | undefined)[]): boolean {
  const all = texts.join(" ").toLowerCase();
  return typed
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}
