// A deed's private evidence, which is read only after it is compared with the deed's digest.
import { parseExactly, written } from "./json.js";

/** @typedef {import("./json.js").ExactNumber} ExactNumber */
/** @typedef {{ level: import("./words.js").Level, class: "pass" | "gap" | "violation" | "note", code: string, message?: string }} Reason */
/** @typedef {{ subject: string | null, field: string, before: string | null, expected: string | null, observed: string | null }} Difference */
/** @typedef {{ table: string, inserted: ExactNumber, updated: ExactNumber, deleted: ExactNumber, truncated: boolean, dropped: boolean }} TableChanges */
/** @typedef {{ changes: TableChanges[], notifications: [string, ExactNumber][] }} Account */
/** @typedef {{ summary: string, advice: string | null, reasons: Reason[], differences: Difference[], observed: Account | null }} Finding */
/** @typedef {{ outcome: string, source?: string | null, output?: unknown, outputSchema?: unknown }} Report */
/** @typedef {Partial<Record<"actor" | "trace" | "at" | "rationale" | "authorityBasis" | "proposedAction", string | null>>} Declarations */
/** @typedef {{ verb: string, target: string, arguments?: unknown, claim?: unknown, report?: Report | null } & Declarations} Action */
/** @typedef {{ version: ExactNumber, action: Action, finding: Finding, submitter?: string, isSubmitted?: boolean, undoes?: string }} Evidence */

const VERSION = "1";

/**
 * @param {string} text
 * @param {string} digest
 * @returns {Promise<import("./verify.js").Step & { evidence?: Evidence }>}
 */
export async function openEvidence(text, digest) {
  const canHash = globalThis.crypto?.subtle !== undefined;
  if (canHash && (await sha256(text)) !== digest) {
    return { status: "failed", text: "The evidence does not hash to the digest in the deed." };
  }
  const evidence = /** @type {Evidence} */ (parseExactly(text));
  if (written(evidence.version) !== VERSION) {
    return { status: "unchecked", text: "The evidence is in a format that this page does not read." };
  }
  return canHash
    ? { status: "passed", text: "The evidence hashes to the digest in the deed.", evidence }
    : {
        status: "unchecked",
        text: "The evidence was not checked, because a browser hashes only over HTTPS or on localhost.",
        evidence,
      };
}

/** @param {string} text */
async function sha256(text) {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
