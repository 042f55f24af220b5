import type { Usage } from "../../api/types";

const names = ["day", "project", "user", "model"] as const;
const figures = [
  "gpu_hours",
  "used_gpu_hours",
  "busy_percent",
  "reserved_gpu_hours",
  "credits",
] as const;

/** A spreadsheet would run what starts like a formula. */
function cell(text: string): string {
  const safe = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\n\r]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** With the columns of `tranche usage --csv`. */
export function usageAsCsv(rows: Usage[]): string {
  const lines = rows.map((row) => [
    ...names.map((key) => cell(row[key] ?? "")),
    ...figures.map((key) => row[key] ?? ""),
  ]);
  return [[...names, ...figures], ...lines].map((line) => `${line.join(",")}\n`).join("");
}

export function download(name: string, csv: string): void {
  const link = Object.assign(document.createElement("a"), {
    download: name,
    href: URL.createObjectURL(new Blob([csv], { type: "text/csv" })),
  });
  link.click();
  URL.revokeObjectURL(link.href);
}
