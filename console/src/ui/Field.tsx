import { useId } from "react";
import { asSentence } from "./wording";

/** A value, or a value and what is shown for it. */
export type Option = string | [string, string];

export interface FieldSpec {
  label: string;
  hint?: string;
  placeholder?: string;
  required?: boolean;
  type?: "text" | "search" | "password" | "number" | "date";
  /** With these it is a list to choose from. */
  options?: Option[];
  /** It has several lines, in a typewriter's letters. */
  isCode?: boolean;
}

export function Field({
  label,
  hint,
  options,
  isCode,
  error,
  value,
  onChange,
  ...input
}: FieldSpec & { error?: string; value: string; onChange: (value: string) => void }) {
  const id = useId();
  const common = {
    id,
    value,
    "aria-describedby":
      [error && `${id}-error`, hint && `${id}-hint`].filter(Boolean).join(" ") || undefined,
    "aria-invalid": Boolean(error),
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  const typed = {
    ...common,
    ...input,
    autoComplete: "off",
    autoCapitalize: "none",
    spellCheck: false,
  };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {options ? (
        <select {...common} required={input.required}>
          {options.map((option) => {
            const [key, shown] = typeof option === "string" ? [option, option] : option;
            return (
              <option key={key} value={key}>
                {shown}
              </option>
            );
          })}
        </select>
      ) : isCode ? (
        <textarea {...typed} rows={Math.min(value.split("\n").length, 8)} />
      ) : (
        <input {...typed} />
      )}
      {error && (
        <small id={`${id}-error`} className="bad" role="alert">
          {asSentence(error)}
        </small>
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Choice<Value extends string>({
  label,
  options,
  value,
  onChange,
}: {
  label: string;
  options: [Value, string][];
  value: Value;
  onChange: (value: Value) => void;
}) {
  const name = useId();
  return (
    <div className="choice" role="radiogroup" aria-label={label}>
      {options.map(([key, shown]) => (
        <label key={key}>
          <input type="radio" name={name} checked={key === value} onChange={() => onChange(key)} />
          {shown}
        </label>
      ))}
    </div>
  );
}

/** What was typed, or nothing where a field was left blank. */
export function given(text: string): string | undefined {
  return text.trim() || undefined;
}

export function givenNumber(text: string): number | undefined {
  return text.trim() ? Number(text) : undefined;
}
