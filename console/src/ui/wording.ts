// The server words its refusals for a terminal. These put them in a form's words.

/** A form's labels, by the key that each field has in the API. */
export type Labels = Record<string, string>;

const keyOf = (flag: string) => flag.slice(2).replaceAll("-", "_");
/** What is in quotes is the user's own. */
const flags = /"[^"]*"|(?<![\w-])--[a-z][a-z-]*/g;
const commands = /(^|: |`)(sudo |tranche |getent |kubectl )|\bsudo\b|\/v1\//;

/** A flag becomes its field's label. Advice that only a terminal can follow is left out. */
export function inPlainWords(message: string, labels: Labels = {}): string {
  const labelled = (text: string) =>
    text.replace(flags, (it) => (it.startsWith("--") && labels[keyOf(it)]) || it);
  const [what = "", ...rest] = message.split("\n").map(labelled);
  const advice = rest
    .flatMap((line) => line.split(/(?<=\.) (?=[A-Z])/))
    .filter((it) => !commands.test(it) && !it.match(flags)?.some((flag) => flag.startsWith("--")));
  return [what, advice.join(" ")].filter(Boolean).join("\n");
}

/** What to say of a refusal, and the key of the field to say it at, if the form has that field. */
export function complaintOf(error: Error | null, labels: Labels) {
  if (!error) return undefined;
  const blamed = "field" in error && typeof error.field === "string" ? error.field : undefined;
  const named = error.message.split("\n")[0]?.match(flags)?.map(keyOf) ?? [];
  const at = (blamed ? [blamed] : named).find((key) => Object.hasOwn(labels, key));
  const message = at ? error.message.replace(new RegExp(`^${at}: `), "") : error.message;
  return { at, message: inPlainWords(message, labels) };
}

/** The server's messages begin in lower case, to follow "tranche: ". A name keeps its case. */
export function asSentence(message: string): string {
  // A bad value is named by its key.
  const text = message.replace(/^[a-z]+_[a-z_]+: /, (key) => key.replaceAll("_", " "));
  return /^(a|an|cannot|it|its|no|nothing|only|project|that|the|there|this|you|your) /.test(text)
    ? text.charAt(0).toUpperCase() + text.slice(1)
    : text;
}
