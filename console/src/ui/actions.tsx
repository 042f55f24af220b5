// Buttons that change something.

import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef, useState, type ReactNode, type RefObject } from "react";
import { Dialog } from "./Dialog";
import { Field, type FieldSpec } from "./Field";
import { Problem } from "./messages";
import { showRefusal } from "./refusals";
import { complaintOf } from "./wording";

/**
 * The caller shows its `error`. One that comes after the caller has gone is shown in a dialog.
 * `start` does nothing while it is under way, and its `then` is not called once the caller has gone.
 */
export function useChange<Result>(label: string, run: () => Promise<Result>) {
  const client = useQueryClient();
  const isShown = useRef(false);
  // `isPending` turns true only at the next render, which a second press can come before.
  const isUnderWay = useRef(false);
  useEffect(() => {
    isShown.current = true;
    return () => void (isShown.current = false);
  }, []);
  const { mutate, isPending, error, reset } = useMutation({
    mutationFn: run,
    onSuccess: () => void client.invalidateQueries(),
    onError: (error) => isShown.current || showRefusal(label, error),
    onSettled: () => (isUnderWay.current = false),
  });
  function start(then?: (result: Result) => void) {
    if (!isUnderWay.current) mutate(undefined, { onSuccess: then });
    isUnderWay.current = true;
  }
  return { start, isPending, error, forgetError: () => error && reset() };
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
      onClick={() => change.start()}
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
  /** By their keys in the API, so that a refusal finds its field. */
  fields?: Record<Key, FieldSpec & { value?: string }>;
  run: (values: Record<Key, string>) => Promise<unknown>;
  children?: ReactNode;
}

type Typed = Record<string, string>;

function Form<Key extends string>({
  label,
  verb,
  look,
  fields,
  run,
  children,
  close,
  draft,
}: Question<Key> & { close: () => void; draft: RefObject<Typed> }) {
  const [typed, setTyped] = useState(draft.current);
  const specs = Object.entries<FieldSpec & { value?: string }>(fields ?? {});
  const values = Object.fromEntries(
    specs.map(([key, { value, options }]) => [
      key,
      typed[key] ?? value ?? [options?.[0] ?? ""].flat()[0],
    ]),
  ) as Record<Key, string>;
  const change = useChange(label, async () => {
    await run(values);
    draft.current = {};
    close();
  });
  const labels = Object.fromEntries(specs.map(([key, spec]) => [key, spec.label]));
  const complaint = complaintOf(change.error, labels);
  const form = useRef<HTMLFormElement>(null);
  useEffect(
    () => form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(),
    [change.error],
  );
  return (
    <form
      ref={form}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        change.start();
      }}
    >
      {children && <p>{children}</p>}
      {specs.map(([key, spec]) => (
        <Field
          key={key}
          {...spec}
          value={values[key as Key]}
          error={complaint?.at === key ? complaint.message : undefined}
          onChange={(value) => {
            setTyped({ ...typed, [key]: value });
            // A field that shows how things stand must show that when it is next opened.
            if (spec.value === undefined) draft.current = { ...draft.current, [key]: value };
            change.forgetError();
          }}
        />
      ))}
      {!complaint?.at && <Problem error={complaint} />}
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

/** It asks first: for some values, or only whether to go ahead. Back keeps what was typed. */
export function Ask<Key extends string = never>(question: Question<Key>) {
  const [isOpen, setOpen] = useState(false);
  const draft = useRef<Typed>({});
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
          {(close) => <Form {...question} close={close} draft={draft} />}
        </Dialog>
      )}
    </>
  );
}
