import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect, type ReactNode } from "react";
import { Problem } from "./messages";

interface Titled {
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, beside, actions, children }: Titled & { beside?: ReactNode }) {
  useEffect(() => {
    document.title = `${title} · Tranche`;
  }, [title]);
  return (
    <>
      <header className="page-head">
        <h1>{title}</h1>
        {beside}
        <div className="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Panel({ title, actions, children }: Titled) {
  return (
    <section className="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div className="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <p className="empty">{children}</p>;
}

/** What was last read stays in view, greyed, while the server is away, or a new question is being asked. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  const { data, error, isPlaceholderData } = query;
  const isPassing = error && "code" in error && error.code === "unavailable";
  if (data === undefined || (error && !isPassing))
    return error ? <Problem error={error} /> : <Empty>Loading…</Empty>;
  return (
    <div className="loaded" aria-busy={isPlaceholderData || Boolean(error)}>
      {children(data)}
    </div>
  );
}

/** Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => Boolean(value) || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Figures({
  of,
}: {
  of: { name: string; value: string; note?: string; isBad?: boolean }[];
}) {
  return (
    <dl className="figures">
      {of.map(({ name, value, note, isBad }) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <strong className={isBad ? "bad" : undefined}>{value}</strong> <small>{note}</small>
          </dd>
        </div>
      ))}
    </dl>
  );
}
