// Keeps a view up to date for as long as it is shown.

const PAUSE_MS = 2000;

/**
 * Calls `renew` whenever `read` gives another text than the last time. A failure waits for the next round.
 * @param {AbortSignal} left
 * @param {() => Promise<string>} read
 * @param {() => Promise<unknown>} renew
 * @param {string} [last] What `read` gave before the view was loaded.
 */
export async function follow(left, read, renew, last) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (left.aborted) return;
    if (document.hidden) continue;
    try {
      const now = await read();
      if (now !== last && !left.aborted) await renew();
      last = now;
    } catch {
      continue;
    }
  }
}
