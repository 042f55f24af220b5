import type { ReactNode } from "react";

export type Tone = "good" | "info" | "warning" | "bad";

/** The server's messages begin in lower case, to follow "tranche: ". A name keeps its case. */
function asSentence(message: string): string {
  // A bad value is named by its key.
  const text = message.replace(/^[a-z]+_[a-z_]+: /, (key) => key.replaceAll("_", " "));
  return /^(a|an|it|its|no|nothing|only|project|that|the|there|this|you|your) /.test(text)
    ? text.charAt(0).toUpperCase() + text.slice(1)
    : text;
}

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <p className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {typeof children === "string" ? asSentence(children) : children}
    </p>
  );
}

export function Problem({ error }: { error: { message: string } | null | undefined }) {
  return error ? <Notice tone="bad">{error.message}</Notice> : null;
}

export function Warnings({ of }: { of: (string | null | undefined)[] }) {
  return [...new Set(of)].map(
    (text) =>
      text && (
        <Notice key={text} tone="warning">
          {text}
        </Notice>
      ),
  );
}
