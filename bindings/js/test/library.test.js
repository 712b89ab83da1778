// What the conformance cases cannot say. It runs in the project that tests/conformance installs.
import * as core from "@attestor/core";
import { readExport, readPackage } from "@attestor/core/node";
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createReadStream, readFileSync, readdirSync } from "node:fs";
import test from "node:test";

const text = (name) => readFileSync(`fixtures/${name}`, "utf8");
const [key, checkpoint, deeds] = ["key", "export/checkpoint", "export/deeds.jsonl"].map(text);
const signed = { origin: key.split("+")[0], deeds: 3, signerChecked: true };
const verify = (source) => core.verifyExport({ checkpoint, deeds: source }, { key });
const folder = await readPackage(`fixtures/package/${readdirSync("fixtures/package")[0]}`);

test("it names the committed core, and installs nothing else", () => {
  const digest = createHash("sha256").update(readFileSync("core.wasm")).digest("hex");
  assert.equal(core.CORE_SHA256, digest);
  assert.deepEqual(readdirSync("node_modules").filter((it) => it[0] !== "."), ["@attestor"]);
});

test("deeds come as text or as any stream, and verifications overlap", async () => {
  const stream = new Blob([deeds]).stream();
  const sources = [
    `\ufeff${deeds}`,
    createReadStream("fixtures/export/deeds.jsonl", { highWaterMark: 100 }),
    { getReader: () => stream.getReader() },
  ];
  assert.deepEqual(await Promise.all(sources.map(verify)), [signed, signed, signed]);
});

test("deeds may be cut anywhere, into a buffer that is used again", async () => {
  function* byteByByte(bytes) {
    const piece = Buffer.alloc(1);
    for (const byte of bytes) yield piece.fill(byte);
  }
  for (const encoding of ["utf8", "utf16le"]) {
    assert.deepEqual(await verify(byteByByte(Buffer.from(`\ufeff${deeds}`, encoding))), signed);
  }
});

test("a stream is left at its first bad line, and its own error is passed on", async () => {
  function* broken(first) {
    yield Buffer.from(first);
    throw new RangeError("the source broke");
  }
  await assert.rejects(verify(broken("no deed\n")), { name: "VerificationError", code: "altered" });
  await assert.rejects(verify(broken(deeds)), RangeError);
});

test("an export that was read can be verified twice", async () => {
  const log = await readExport("fixtures/export");
  for (let round = 0; round < 2; round++) {
    assert.deepEqual(await core.verifyExport(log, { key }), signed);
  }
});

test("without a key nothing verifies, unless the caller does without", async () => {
  const calls = [
    (options) => core.verifyExport({ checkpoint, deeds }, options),
    (options) => core.verifyProof(text("0.proof"), text("0.leaf"), options),
  ];
  for (const call of calls) {
    await assert.rejects(call(), { name: "VerificationError", code: "signer_not_checked" });
    assert.deepEqual(await call({ unsigned: true }), { ...signed, signerChecked: false });
  }
  const seal = async (options) =>
    (await core.verifyPackage(folder, options)).checks.find((it) => it.name === "seal").status;
  assert.deepEqual([await seal(), await seal({ unsigned: true })], ["not_judged", "not_made"]);
});

test("a check that is not made says what a library's user can do", async () => {
  const { checks } = await core.verifyPackage(folder);
  const details = Object.fromEntries(checks.map((it) => [it.name, it.detail]));
  assert.equal(details.seal, "It needs `key`.");
  assert.equal(details.affirmations, "It needs `case`.");
  assert.equal(details.completeness, "It needs `log` and `key`.");
  const beyond = ["bundle-digests", "design-guard", "rebuilt-evidence", "snapshot-id", "replay"];
  for (const name of beyond) assert.match(details[name], /^Only `attestor package verify`/);
});

test("bad input is refused, and the next call works", async () => {
  const log = { checkpoint, deeds };
  const misuses = [
    [() => core.decide("L1", "L1"), /must be an array/],
    [() => core.decide([null], "L1"), /a reason must be/],
    [() => core.decide([{ level: "L1", class: "Violation" }], "L1"), /class must be one of/],
    [() => core.decide([]), /required level must be one of/],
    [() => core.effectOf({ outcome: "success", confirmed: "false" }), /true or false/],
    [() => core.effectOf({ outcome: "success", chnaged: true }), /`chnaged`/],
    [() => core.verifyExport("fixtures/export"), /plain object/],
    [() => core.verifyExport(log, key), /plain object/],
    [() => core.verifyExport(log, { snice: checkpoint }), /`snice`/],
    [() => core.verifyExport(log, { key: null }), /string or a Uint8Array/],
    [() => core.verifyExport({ checkpoint }), /the deeds must be/],
    [() => verify([deeds]), /each piece/],
    [() => core.verifyProof(text("0.proof"), "\ud800"), /neither UTF-8 nor UTF-16/],
    [() => core.verifyProof(text("0.proof"), JSON.parse(text("0.leaf"))), /the deed must be/],
    [() => core.verifyPackage(folder, { bundle: "run.bundle" }), /`bundle`/],
    [() => core.verifyPackage(folder, { case: new Map() }), /plain object/],
    [() => readPackage("fixtures/export"), /is not a package/],
    [() => readExport("fixtures/key"), /not a folder/],
    [() => readExport("nowhere"), /nowhere/],
  ];
  for (const [misuse, message] of misuses) {
    await assert.rejects(misuse, { name: "InputError", message });
    assert.deepEqual(await core.verifyProof(text("0.proof"), text("0.leaf"), { key }), signed);
  }
});
