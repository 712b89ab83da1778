// The service under test, and the actions that every case finds there.
const assert = require("node:assert/strict");
const { createHash, generateKeyPairSync } = require("node:crypto");
const { parseArgs } = require("node:util");

const options = {
  token: { type: "string" },
  "public-token": { type: "string" },
  only: { type: "string" },
  attestor: { type: "string" },
};
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const base = new URL(positionals[0]).href;

const PAGE_SIZE = 50;
const NOTES = 52;
const TOTALS = ["57 in all", "55 Matches", "1 Doesn't match", "1 Can't check"];
const MARKUP = '<img src=x onerror="alert(1)">';
const HOSTILE_ID = `${MARKUP}/?#&%2F \u202egnp.exe${"w".repeat(300)}`;
const EXACT_NUMBER = "12345678901234567890.10";
const HOLDS = "Proof holds under this service's key";

async function api(path, body) {
  const headers = { authorization: `Bearer ${flags.token}`, "content-type": "application/json" };
  const response = await fetch(new URL(path, base), { method: body ? "POST" : "GET", headers, body });
  const text = await response.text();
  assert(response.ok, `${path}: ${text}`);
  return text;
}

async function submitActions() {
  const submit = (action) => api("v1/actions", JSON.stringify(action).replace('"EXACT"', EXACT_NUMBER));
  const note = { verb: "add_note", target: "notes", actor: "scribe", report: { outcome: "success" } };
  const ship = (id) => ({
    ...note,
    verb: "update_order",
    target: "orders",
    actor: "shipper",
    arguments: { id, status: "shipped", total: "EXACT" },
  });
  for (let number = 0; number < NOTES; number++) await submit({ ...note, id: `note-${number}` });
  await submit({
    ...note,
    id: HOSTILE_ID,
    verb: `<b>${"v".repeat(400)}`,
    actor: "\u202etob",
    rationale: `</p><script>alert(1)</script>${"r".repeat(5000)}end`,
    arguments: { [MARKUP]: "a".repeat(900) },
    report: { outcome: "success", source: MARKUP, output: MARKUP },
  });
  await submit({ ...note, id: "silent", report: undefined });
  await submit({ ...ship(1), id: "right" });
  await submit({
    ...ship(2),
    id: "wrong",
    rationale: "Customer paid.",
    authorityBasis: "fulfilment grant",
    proposedAction: "Ship order 2.",
    report: { outcome: "success", source: "orders-mcp 1.2", output: { ticket: "T-7" } },
  });
  await api("v1/attempts?lease=3600", JSON.stringify({ id: "open", verb: "add_note", target: "notes" }));
}

/** A well-formed key under the log's own name, which signed nothing. */
async function strangersKey() {
  const [name] = (await api("v1/key")).split("+");
  const { x } = generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" });
  const key = Buffer.concat([Buffer.of(1), Buffer.from(x, "base64url")]);
  return `${name}+${createHash("sha256").update(`${name}\n`).update(key).digest("hex").slice(0, 8)}+${key.toString("base64")}`;
}

module.exports = {
  EXACT_NUMBER,
  HOLDS,
  HOSTILE_ID,
  MARKUP,
  PAGE_SIZE,
  TOTALS,
  api,
  base,
  flags,
  strangersKey,
  submitActions,
};
