import type { Schemas, Usage } from "../../api/types";

/** A spreadsheet would run what starts like a formula. */
function cell(text: string): string {
  const safe = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\n\r]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** Credits come as text, and are figures all the same. */
const amounts = new Set(["credits", "credits_per_hour", "amount", "balance"]);

function asCsv<Key extends string>(
  keys: Key[],
  rows: Partial<Record<Key, string | number | boolean | null>>[],
): string {
  const lines = rows.map((row) =>
    keys.map((key) => {
      const value = row[key] ?? "";
      return typeof value === "string" && !amounts.has(key) ? cell(value) : value;
    }),
  );
  return [keys, ...lines].map((line) => `${line.join(",")}\n`).join("");
}

/** With the columns of `tranche usage --csv --by`. */
export function usageAsCsv(rows: Usage[], by: (keyof Usage)[]): string {
  return asCsv(
    [
      ...by,
      "gpu_hours",
      "used_gpu_hours",
      "busy_percent",
      "reserved_gpu_hours",
      "credits",
      "memory_gpu_hours",
      "busy_gpu_hours",
    ],
    rows,
  );
}

/** With the columns of `tranche credits ledger --csv`. */
export function ledgerAsCsv(entries: Schemas["LedgerEntry"][]): string {
  return asCsv(
    [
      "number",
      "at",
      "day",
      "kind",
      "project",
      "user",
      "holder",
      "model",
      "size",
      "gpus",
      "reserved",
      "seconds",
      "credits_per_hour",
      "amount",
      "balance",
      "note",
    ],
    entries,
  );
}

export function download(name: string, text: string, type = "text/csv"): void {
  const link = Object.assign(document.createElement("a"), {
    download: name,
    href: URL.createObjectURL(new Blob([text], { type })),
  });
  link.click();
  URL.revokeObjectURL(link.href);
}
