import { useEffect, useRef, useState } from "preact/hooks";
import { request, signOutReason, storeToken } from "../lib/api";
import { type SignOnStatus, continueSignIn, getSignOnStatus, hasSignInRedirect, signOutResult, startSignIn } from "../lib/sign-on";

const statusRetryMs = 3000;

/** Undefined until the server has responded. */
function useSignOnStatus() {
  const [status, setStatus] = useState<SignOnStatus>();
  const [failureCount, setFailureCount] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => getSignOnStatus().then(setStatus, () => setFailureCount(failureCount + 1)), failureCount && statusRetryMs);
    return () => clearTimeout(timer);
  }, [failureCount]);
  return status;
}

export function SignIn() {
  const { error: signOutError, endSessionUrl } = signOutResult.value;
  const [error, setError] = useState(signOutError ?? signOutReason);
  const [isRedirecting, setRedirecting] = useState(hasSignInRedirect);
  const redirectUrl = useSignOnStatus()?.redirect_url;
  const stayCheckbox = useRef<HTMLInputElement>(null);
  const showFailure = (failure: unknown) => setError((failure as Error).message);
  useEffect(() => {
    if (isRedirecting) continueSignIn().catch(showFailure).finally(() => setRedirecting(false));
  }, []);

  const submit = async (event: SubmitEvent) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const token = String(form.get("token")).trim();
    try {
      if (/[^ -~]/.test(token)) throw new Error("A token has only plain ASCII characters.");
      await request("me", {}, token);
      storeToken(token, form.has("stay") ? localStorage : sessionStorage);
    } catch (failure) {
      showFailure(failure);
    }
  };
  if (isRedirecting) return <p class="sign-in card" role="status">Signing in…</p>;
  return (
    <form class="sign-in card" onSubmit={submit}>
      <h1 class="brand"><img src="icon.svg" alt="" />waybill</h1>
      {error && <p class="notice bad" role="alert">{error}</p>}
      {endSessionUrl && <p>You may still be signed in at your provider. <a href={endSessionUrl}><u>Sign out there too</u></a></p>}
      {redirectUrl && (
        <button type="button" class="primary" onClick={() => startSignIn(redirectUrl, stayCheckbox.current!.checked).catch(showFailure)}>
          Sign in with single sign-on
        </button>
      )}
      <div class="field">
        <label for="token">Token</label>
        <input id="token" name="token" type="password" autocomplete="current-password" required autofocus />
        <small>The administrator's is <code>WAYBILL_TOKEN</code>, or else in the file <code>token</code> in the server's data directory.</small>
      </div>
      <div class="field flag">
        <label for="stay">Stay signed in on this browser</label>
        <input id="stay" name="stay" type="checkbox" ref={stayCheckbox} />
      </div>
      <button class={redirectUrl ? undefined : "primary"}>{redirectUrl ? "Sign in with the token" : "Sign in"}</button>
    </form>
  );
}
