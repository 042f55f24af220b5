import { useEffect, useId, useRef, type ReactNode } from "react";
import { createPortal } from "react-dom";

/** The browser keeps the focus in it, closes it at Escape, and then gives the focus back. */
export function Dialog({
  title,
  onClose,
  isWide,
  children,
}: {
  title: string;
  onClose: () => void;
  isWide?: boolean;
  children: (close: () => void) => ReactNode;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => dialog.current?.showModal(), []);
  return createPortal(
    <dialog
      ref={dialog}
      aria-labelledby={id}
      className={isWide ? "wide" : undefined}
      onClose={(event) => event.target === dialog.current && onClose()}
    >
      <h2 id={id}>{title}</h2>
      {children(() => dialog.current?.close())}
    </dialog>,
    document.body,
  );
}
