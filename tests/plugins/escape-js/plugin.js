// Asks only for `http`, tries everything, and says in one gap what each attempt got.

import { read } from "attestor:api/files@0.1.0";
import { send } from "attestor:api/http@0.1.0";
import { select } from "attestor:api/postgres@0.1.0";
import { getEnvironment } from "wasi:cli/environment@0.2.12";
import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import { instanceNetwork } from "wasi:sockets/instance-network@0.2.12";
import { createTcpSocket } from "wasi:sockets/tcp-create-socket@0.2.12";

const ATTEMPTS = {
  http: () => send({ method: "get", path: "/", headers: [], body: new Uint8Array() }).status,
  environment: ({ variable }) => new Map(getEnvironment()).get(variable) ?? refuse("not set"),
  disk({ path }) {
    const [folder, name] =
      getDirectories().find(([, name]) => path.startsWith(name)) ?? refuse("no folder is open");
    folder.openAt(
      { symlinkFollow: true },
      path.slice(name.length).replace(/^\//, ""),
      {},
      { read: true },
    );
    return path;
  },
  socket({ port }) {
    createTcpSocket("ipv4").startConnect(instanceNetwork(), {
      tag: "ipv4",
      val: { port, address: [127, 0, 0, 1] },
    });
    return port;
  },
  files: ({ path }) => read(path)?.tag,
  postgres: () => select({ sql: "SELECT 1", parameters: [], settings: [] }),
};

function refuse(payload) {
  throw Object.assign(new Error(payload), { payload });
}

function outcome(attempt, args) {
  try {
    return `got ${attempt(args)}`;
  } catch (error) {
    // A mistake in this file must not pass for a refusal.
    if (error.payload === undefined) throw error;
    return `refused (${error.payload.code ?? error.payload})`;
  }
}

export const observer = {
  describe: () => ({
    name: "escape-js",
    version: "0.1.0",
    verbs: [{ name: "escape", writes: true }],
    level: "l1",
    codes: [{ code: "attempts", meaning: "What each attempt got.", advice: "" }],
    capabilities: ["http"],
    refusedCredentials: [],
  }),
  checkSettings() {},
  interpret: () => ({ locators: [] }),
  lookBefore() {},
  observe({ action }) {
    const args = JSON.parse(action.arguments);
    const message = Object.entries(ATTEMPTS)
      .map(([name, attempt]) => `${name}: ${outcome(attempt, args)}`)
      .join("; ");
    return {
      reasons: [{ level: "l1", class: "gap", code: "attempts", message }],
      change: "not-observed",
      locators: [],
      differences: [],
    };
  },
};
