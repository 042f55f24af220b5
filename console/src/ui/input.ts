// What holds for every button, whichever page it is on.

/** A double click's second half would act again, or on whatever has taken the button's place. */
export function ignoreSecondClicks(): void {
  addEventListener(
    "click",
    (event) => {
      const pressed = (event.target as Element).closest("a, button");
      if (event.detail < 2 || !pressed || pressed.hasAttribute("data-repeats")) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
}

/**
 * When the control that has the focus goes, as Detach does, the focus moves to the nearest part of
 * the page that is left. Not to another button, which a key that is still down would press.
 */
export function keepFocusIn(main: HTMLElement): () => void {
  let path: HTMLElement[] = [];
  function note(event: FocusEvent) {
    path = event.composedPath().filter((it) => it instanceof HTMLElement);
  }
  const watcher = new MutationObserver(() => {
    if (path[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const heir = path.find((it) => it.isConnected && it.matches("article, .table, .panel, main"));
    if (heir && !heir.hasAttribute("tabindex")) heir.tabIndex = -1;
    heir?.focus({ preventScroll: true });
  });
  main.addEventListener("focusin", note);
  // Dialogs are outside `main`, and hold the focus until they go.
  watcher.observe(document.body, { childList: true, subtree: true });
  return () => {
    main.removeEventListener("focusin", note);
    watcher.disconnect();
  };
}
