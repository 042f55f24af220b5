import type { ReactNode } from "react";
import { asSentence, inPlainWords } from "./wording";

export type Tone = "good" | "info" | "warning" | "bad";

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <p className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {typeof children === "string" ? asSentence(children) : children}
    </p>
  );
}

export function Problem({ error }: { error: { message: string } | null | undefined }) {
  return error ? <Notice tone="bad">{inPlainWords(error.message)}</Notice> : null;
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
