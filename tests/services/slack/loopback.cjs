// Sends the server's requests for slack.com to SLACK_STAND_IN, and refuses every other.
const { fetch } = globalThis;
const standIn = process.env.SLACK_STAND_IN;

globalThis.fetch = async (address, options) => {
  const url = new URL(address);
  if (url.origin !== "https://slack.com" || new URL(standIn).hostname !== "127.0.0.1") {
    throw new Error(`refused: ${url.origin}`);
  }
  return fetch(standIn + url.pathname + url.search, { ...options, redirect: "error" });
};
