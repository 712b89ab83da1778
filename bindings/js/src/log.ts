import type { Checkpoint } from "../generated/interfaces/attestor-api-proofs.js";
import { fields, record } from "./arguments.js";
import { pour, readCheckpoint, readKey, readText } from "./content.js";
import { withOwnCore, withSharedCore } from "./core.js";
import type { Content, Export, ExportOptions, ProofOptions, VerifiedLog } from "./types.js";

function verified({ origin, size, signatureChecked }: Checkpoint): VerifiedLog {
  return { origin, deeds: Number(size), signerChecked: signatureChecked };
}

/**
 * Checks that the deeds are exactly those that the checkpoint covers.
 * @throws VerificationError if they are not.
 */
export async function verifyExport(log: Export, options: ExportOptions = {}): Promise<VerifiedLog> {
  const { checkpoint, deeds } = record(log, "the export");
  const given = fields(options, ["key", "since"], "the options");
  const note = readCheckpoint(checkpoint);
  const key = readKey(given.key);
  const since =
    given.since === undefined ? undefined : readText(given.since, "the earlier checkpoint");
  return withOwnCore(async ({ proofs }) => {
    const verifier = new proofs.ExportVerifier(note, key, since);
    await pour(deeds, (bytes) => verifier.feed(bytes));
    return verified(verifier.finish());
  });
}

/**
 * Checks a C2SP tlog-proof of one deed, given as its line of `deeds.jsonl`.
 * @throws VerificationError if it does not hold.
 */
export async function verifyProof(
  proof: Content,
  deed: Content,
  options: ProofOptions = {},
): Promise<VerifiedLog> {
  const key = readKey(fields(options, ["key"], "the options").key);
  const text = readText(proof, "the proof");
  const leaf = readText(deed, "the deed").replace(/\n$/, "");
  return verified(await withSharedCore(({ proofs }) => proofs.verifyProof(text, leaf, key)));
}
