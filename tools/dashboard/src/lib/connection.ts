// Whether the server responds, judging by the requests that the pages send anyway.
import { Store } from "./store";

/** A read that takes longer is overdue. */
const overdueMs = 3000;

/** False while a read is overdue, or after a request got no response. */
export const isServerResponsive = new Store(true);

let overdueCount = 0;
let hasLastRequestFailed = false;

function updateState() {
  const isResponsive = overdueCount === 0 && !hasLastRequestFailed;
  if (isResponsive !== isServerResponsive.value) isServerResponsive.set(isResponsive);
}

/** Returns the function to call, once, when the response begins or the request fails. A write may take any time. */
export function monitorRequest(isRead: boolean) {
  let isOverdue = false;
  const timer = setTimeout(() => {
    isOverdue = isRead;
    overdueCount += Number(isOverdue);
    updateState();
  }, overdueMs);
  return (hasResponse: boolean) => {
    clearTimeout(timer);
    overdueCount -= Number(isOverdue);
    hasLastRequestFailed = !hasResponse;
    updateState();
  };
}
