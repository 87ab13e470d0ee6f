// Moves the focus to the nearest control when the focused element, or the dialog that had it, is removed.

const controlSelector = "a[href], button";

export const focusPage = () => document.querySelector("main")?.focus({ preventScroll: true });

/** `element` and its ancestors, each with its index among its siblings. */
function recordPath(element: Element) {
  const path = [];
  for (let node = element; node.parentElement; node = node.parentElement) {
    path.push({ parent: node.parentElement, index: [...node.parentElement.children].indexOf(node) });
  }
  return path;
}

/** Returns the first control in the element that took the index of a removed one. */
function findReplacement(path: ReturnType<typeof recordPath>) {
  for (const { parent, index } of path) {
    if (!parent.isConnected || !parent.closest("main")) continue;
    const replacement = parent.children[index] ?? parent.lastElementChild;
    const control = replacement?.matches(controlSelector) ? replacement : replacement?.querySelector(controlSelector);
    if (control) return control as HTMLElement;
  }
  return document.querySelector("main");
}

export function keepFocusInPage() {
  let focusedElement: HTMLElement | undefined;
  // The last element outside a dialog.
  let origin: { element: HTMLElement; path: ReturnType<typeof recordPath> } | undefined;
  addEventListener("focusin", ({ target }) => {
    focusedElement = target as HTMLElement;
    if (!focusedElement.closest("dialog")) origin = { element: focusedElement, path: recordPath(focusedElement) };
  });
  new MutationObserver(() => {
    if (!origin || focusedElement?.isConnected || document.activeElement !== document.body) return;
    (origin.element.isConnected ? origin.element : findReplacement(origin.path))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
