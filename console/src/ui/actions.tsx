// Buttons that change something.

import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { Dialog } from "./Dialog";
import { Field, type FieldSpec } from "./Field";
import { Problem } from "./messages";
import { showRefusal } from "./refusals";

/** The caller shows its `error`. One that comes after the caller has gone is shown in a dialog. */
export function useChange<Result>(label: string, run: () => Promise<Result>) {
  const client = useQueryClient();
  const isShown = useRef(false);
  useEffect(() => {
    isShown.current = true;
    return () => void (isShown.current = false);
  }, []);
  return useMutation({
    mutationFn: run,
    onSuccess: () => void client.invalidateQueries(),
    onError: (error) => isShown.current || showRefusal(label, error),
  });
}

type Look = "primary" | "danger";

/** It acts at once. A refusal is shown until it has been read. */
export function Action({
  label,
  run,
  look,
}: {
  label: string;
  run: () => Promise<unknown>;
  look?: Look;
}) {
  const change = useChange(label, () => run().catch((error: Error) => showRefusal(label, error)));
  return (
    <button
      type="button"
      className={look}
      aria-disabled={change.isPending}
      onClick={() => change.isPending || change.mutate()}
    >
      {label}
    </button>
  );
}

interface Question<Key extends string> {
  label: string;
  title: string;
  /** On the button that goes ahead. By default the label. */
  verb?: string;
  look?: Look;
  fields?: Record<Key, FieldSpec & { value?: string }>;
  run: (values: Record<Key, string>) => Promise<unknown>;
  children?: ReactNode;
}

function Form<Key extends string>({
  label,
  verb,
  look,
  fields,
  run,
  children,
  close,
}: Question<Key> & { close: () => void }) {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const specs = Object.entries<FieldSpec & { value?: string }>(fields ?? {});
  const values = Object.fromEntries(
    specs.map(([key, { value, options }]) => [
      key,
      typed[key] ?? value ?? [options?.[0] ?? ""].flat()[0],
    ]),
  ) as Record<Key, string>;
  const change = useChange(label, () => run(values).then(close));
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        if (!change.isPending) change.mutate();
      }}
    >
      {children && <p>{children}</p>}
      {specs.map(([key, spec]) => (
        <Field
          key={key}
          {...spec}
          value={values[key as Key]}
          onChange={(value) => setTyped({ ...typed, [key]: value })}
        />
      ))}
      <Problem error={change.error} />
      <footer>
        <button type="button" onClick={close}>
          Back
        </button>
        <button className={look ?? "primary"} aria-disabled={change.isPending}>
          {verb ?? label}
        </button>
      </footer>
    </form>
  );
}

/** It asks first: for some values, or only whether to go ahead. A refusal keeps what was typed. */
export function Ask<Key extends string = never>(question: Question<Key>) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button
        type="button"
        className={question.look}
        aria-haspopup="dialog"
        onClick={() => setOpen(true)}
      >
        {question.label}
      </button>
      {isOpen && (
        <Dialog title={question.title} onClose={() => setOpen(false)}>
          {(close) => <Form {...question} close={close} />}
        </Dialog>
      )}
    </>
  );
}
