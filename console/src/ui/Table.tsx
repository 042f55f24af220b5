import type { ReactNode } from "react";
import { Empty } from "./layout";

export interface Column<Row> {
  name: string;
  cell: (row: Row) => ReactNode;
  /** `text` may wrap. `actions` has buttons, and a heading for screen readers alone. */
  kind?: "number" | "text" | "actions";
  /** It is left out on a phone. */
  isMinor?: boolean;
}

interface Props<Row> {
  name: string;
  rows: Row[];
  columns: Column<Row>[];
  keyOf: (row: Row) => string | number;
  empty: ReactNode;
}

export function Table<Row>({ name, rows, columns, keyOf, empty }: Props<Row>) {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const classOf = (column: Column<Row>) =>
    `is-${column.kind ?? "plain"} ${column.isMinor ? "minor" : ""}`;
  return (
    <div className="table" role="group" aria-label={name} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.name} scope="col" className={classOf(column)}>
                <span className={column.kind === "actions" ? "unseen" : undefined}>
                  {column.name}
                </span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td key={column.name} className={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
