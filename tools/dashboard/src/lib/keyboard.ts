// Global keyboard shortcuts.
import { focusPage } from "./focus";

const isTyping = ({ target }: KeyboardEvent) => !!(target as Element).closest("input:not([type=checkbox]), textarea, select");
const hasModifier = (event: KeyboardEvent) => event.ctrlKey || event.metaKey || event.altKey;
const findOpenDialog = () => document.querySelector("dialog[open]");

/** A row without a link takes the focus itself, so that Tab reaches its buttons. */
function focusAdjacentRow(step: number) {
  const rows = [...((findOpenDialog() ?? document).querySelectorAll<HTMLElement>("tbody tr"))];
  const row = rows[Math.max(0, rows.findIndex((row) => row.contains(document.activeElement)) + step)];
  (row?.querySelector<HTMLElement>("a.row-link") ?? row)?.focus();
}

/** The keys that work in every table and text box, including those of dialogs and of the portal. */
export function listenForFocusKeys() {
  addEventListener("keydown", (event) => {
    if (hasModifier(event)) return;
    if (!isTyping(event)) {
      if (event.key === "j" || event.key === "k") focusAdjacentRow(event.key === "j" ? 1 : -1);
    } else if (event.key === "Escape" && !findOpenDialog()) {
      focusPage();
    }
  });
}

/** `commands` are by key, or by `g` and a key. Returns the function that stops listening. */
export function listenForKeys(commands: Record<string, () => void>) {
  let prefix = "";
  const listener = (event: KeyboardEvent) => {
    if (isTyping(event) || hasModifier(event) || findOpenDialog()) return;
    const command = commands[prefix + event.key];
    prefix = event.key === "g" ? "g" : "";
    if (!command) return;
    event.preventDefault();
    command();
  };
  addEventListener("keydown", listener);
  return () => removeEventListener("keydown", listener);
}
