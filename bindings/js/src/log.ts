import type { Checkpoint } from "../generated/interfaces/attestor-api-proofs.js";
import { fields, flag, record } from "./arguments.js";
import { pour, readCheckpoint, readKey, readText } from "./content.js";
import { withOwnCore, withSharedCore } from "./core.js";
import { VerificationError } from "./errors.js";
import type { Content, Export, ExportOptions, ProofOptions, VerifiedLog } from "./types.js";

function verified({ origin, size, signatureChecked }: Checkpoint, unsigned: boolean): VerifiedLog {
  if (!signatureChecked && !unsigned) {
    const message = "who signed it was not checked; give `key`, or `unsigned` to do without";
    throw new VerificationError("signer_not_checked", message);
  }
  return { origin, deeds: Number(size), signerChecked: signatureChecked };
}

/**
 * Checks that the deeds are exactly those that the checkpoint covers.
 * @throws VerificationError if they are not.
 */
export async function verifyExport(log: Export, options: ExportOptions = {}): Promise<VerifiedLog> {
  const { checkpoint, deeds } = record(log, "the export");
  const given = fields(options, ["key", "since", "unsigned"], "the options");
  const unsigned = flag(given.unsigned ?? false, "`unsigned`");
  const note = readCheckpoint(checkpoint);
  const key = readKey(given.key);
  const since =
    given.since === undefined ? undefined : readText(given.since, "the earlier checkpoint");
  return withOwnCore(async ({ proofs }) => {
    const verifier = new proofs.ExportVerifier(note, key, since);
    await pour(deeds, (bytes) => verifier.feed(bytes));
    return verified(verifier.finish(), unsigned);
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
  const given = fields(options, ["key", "unsigned"], "the options");
  const unsigned = flag(given.unsigned ?? false, "`unsigned`");
  const key = readKey(given.key);
  const text = readText(proof, "the proof");
  const leaf = readText(deed, "the deed").replace(/\n$/, "");
  const checkpoint = await withSharedCore(({ proofs }) => proofs.verifyProof(text, leaf, key));
  return verified(checkpoint, unsigned);
}
