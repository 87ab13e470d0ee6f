// Dialogs, toasts and action buttons.
import type { ComponentChildren as Children } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isServerResponsive } from "../lib/connection";
import { Store, useStore } from "../lib/store";
import { type Action, ignoreRepeatedClick, useAsyncAction } from "./actions";

const dialog = new Store<Children>(null);
const message = new Store<{ text: string; tone: string } | null>(null);
let messageTimer = 0;

let dialogsOpened = 0;
export const openDialog = (content: Children) => dialog.set(<div key={++dialogsOpened}>{content}</div>);
export const closeDialog = () => dialog.set(null);

export function showToast(text: string, tone = "good") {
  message.set({ text, tone });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.set(null), tone === "good" ? 5000 : 15_000);
}

export function Overlays() {
  const shown = useStore(message);
  const isResponsive = useStore(isServerResponsive);
  return (
    <>
      {useStore(dialog)}
      <div class="connection-warning" role="status">{!isResponsive && <p class="notice warn">The server is not responding. This page may be out of date.</p>}</div>
      <div class="toast" role="status">{shown && <p class={`notice ${shown.tone}`}>{shown.text}</p>}</div>
    </>
  );
}

/** A later press is a new action, and not the retry of one that failed. */
const buttonRetryWindowMs = 5 * 60_000;

interface ButtonProps {
  run: Action;
  primary?: boolean;
  small?: boolean;
  children: Children;
}

export function Button({ run, primary, small, children }: ButtonProps) {
  const [busy, start] = useAsyncAction((error) => showToast(error.message, "bad"), buttonRetryWindowMs);
  const look = `${primary ? "primary" : ""} ${small ? "small" : ""}`;
  return <button type="button" class={look} aria-busy={busy} onClick={(event) => ignoreRepeatedClick(event) || start(run)}>{children}</button>;
}

interface DialogProps {
  title: string;
  /** The submit button's label. If `submit` throws, the dialog stays open and shows the error. */
  verb?: string;
  submit?: Action;
  /** Returns true if it has shown an error of `submit` itself. */
  handleError?: (error: Error) => boolean;
  danger?: boolean;
  /** The domains that `submit` acts on. */
  domains?: string[];
  children: Children;
}

export function Dialog({ title, verb, submit, handleError, danger, domains = [], children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState("");
  const [busy, start] = useAsyncAction((failure) => setError(handleError?.(failure) ? "" : failure.message));
  useLayoutEffect(() => {
    element.current!.showModal();
    // If the body scrolls, Chromium focuses it instead of the first field.
    element.current!.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }, []);

  const domainNames = [...new Set(domains)];
  const shown = dialog.value;
  // A dialog that `submit` opened as a replacement stays open.
  const closed = () => dialog.value === shown && closeDialog();
  const onSubmit = (event: Event) => {
    event.preventDefault();
    void start(async (context) => {
      setError("");
      await submit?.(context);
      element.current?.close();
    });
  };
  return (
    <dialog ref={element} onClose={closed} aria-label={title}>
      <form onSubmit={onSubmit} onClickCapture={(event) => (event.target as Element).closest("button") && ignoreRepeatedClick(event)}>
        <h2>{title}</h2>
        <div class="dialog-body">
          {domainNames.length > 0 && <p>{domainNames.length > 1 ? "Domains" : "Domain"}: <strong>{domainNames.join(", ")}</strong></p>}
          {children}
        </div>
        {error && <p class="notice bad" role="alert">{error}</p>}
        <footer class="row">
          <button type="button" onClick={() => element.current!.close()}>{submit ? "Cancel" : "Close"}</button>
          {submit && <button class={danger ? "danger" : "primary"} aria-busy={busy}>{verb}</button>}
        </footer>
      </form>
    </dialog>
  );
}

/** Opens a confirmation dialog for an irreversible action on `domains`. */
export const openConfirmation = (verb: string, what: string, domains: string[], consequence: Children, submit: Action) =>
  openDialog(<Dialog title={`${verb} ${what}?`} verb={verb} submit={submit} domains={domains} danger><p>{consequence}</p></Dialog>);
