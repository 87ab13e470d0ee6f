import { render } from "preact";
import { App } from "./app";
import { keepFocusInPage } from "./lib/focus";
import { restorePagesOnReturn } from "./lib/history";
import { listenForFocusKeys } from "./lib/keyboard";

keepFocusInPage();
restorePagesOnReturn();
listenForFocusKeys();

// Without rawJSON a browser would round the numbers in a task's input.
render("rawJSON" in JSON ? <App /> : <p class="notice bad">This browser is too old for the dashboard.</p>, document.body);
