import { useState } from "react";

/** A command line to copy. */
export function Command({ text }: { text: string }) {
  const [copied, setCopied] = useState("");
  return (
    <div className="command">
      <code>{text}</code>
      <button
        type="button"
        onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(text))}
      >
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
