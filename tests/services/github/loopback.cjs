// Sends the server's requests for api.github.com to GITHUB_STAND_IN, and refuses every other.
const { fetch } = globalThis;
const standIn = process.env.GITHUB_STAND_IN;

globalThis.fetch = async (address, options) => {
  const url = new URL(address);
  if (url.origin !== "https://api.github.com" || new URL(standIn).hostname !== "127.0.0.1") {
    throw new Error(`refused: ${url.origin}`);
  }
  // The emulator reads a ref only at the newer of GitHub's two paths.
  const path = options.method === "GET" ? url.pathname.replace("/git/refs/", "/git/ref/") : url.pathname;
  return fetch(standIn + path + url.search, { ...options, redirect: "error" });
};
