// Checks an action's deeds. Facts leave this file only from leaves whose proofs hold.
import { getEvidence, getKey, getProof, getRotations, hasStatus, messageOf } from "./api.js";
import { loadCore } from "./core.js";
import { openEvidence } from "./evidence.js";
import { ownKey } from "./stored.js";
import { EFFECTS } from "./words.js";

/**
 * A leaf of the log, as schemas/ describes it.
 * @typedef {object} Deed
 * @property {number} index
 * @property {string} time
 * @property {string} id
 * @property {string | null} actor
 * @property {string} verb
 * @property {string} target
 * @property {string | null} revision
 * @property {string | null} rule
 * @property {string | null} outcome
 * @property {import("./words.js").Verdict} verdict
 * @property {import("./words.js").Level} level
 * @property {import("./words.js").Level} required
 * @property {import("./words.js").Effect} effect
 * @property {import("./evidence.js").Reason[]} reasons
 * @property {boolean} pending
 * @property {number | null} amends
 * @property {{ evidence: string, core: string, components: { name: string }[] }} digests
 */
/** @typedef {"passed" | "failed" | "unchecked"} Status */
/** @typedef {{ status: Status, text: string }} Step */
/** @typedef {{ deed: Deed, caveat: string, evidenceStep: Step, evidence: import("./evidence.js").Evidence | undefined }} Proven */
/** @typedef {{ status: Status, steps: Step[], proven: Proven[], key: string | null, keyIsOwn: boolean }} Verification */

/** What was sent is wrong, as opposed to a check that could not be made. */
class Disproof extends Error {}

/**
 * @param {string} id
 * @param {string[]} leaves The action's first deed and its amendments, as the service gave them.
 * @returns {Promise<Verification>}
 */
export async function verifyAction(id, leaves) {
  let key = ownKey.get();
  const keyIsOwn = key !== null;
  /** @type {Step[]} */
  const steps = [];
  try {
    key ??= await getKey();
    const core = await loadCore();
    const signer = keyIsOwn ? core.latestKey(key, await getRotations()) : key;
    if (signer !== key)
      steps.push({ status: "passed", text: "Your key has signed the log over to the one that signs it now." });
    const deeds = [];
    for (const leaf of leaves) {
      const { deed, checkpoint } = await proveLeaf(core, leaf, signer);
      steps.push({
        status: "passed",
        text: `Deed ${deed.index} is in a log that the key signed, of size ${checkpoint.size}.`,
      });
      deeds.push(deed);
    }
    steps.push(checkLineage(id, deeds));

    const evidenceOf = await evidenceSource(id);
    const proven = [];
    for (const deed of deeds) {
      const { evidence, ...evidenceStep } = await evidenceOf(deed);
      const text = deeds.length > 1 ? `Deed ${deed.index}: ${evidenceStep.text}` : evidenceStep.text;
      if (evidenceStep.status === "failed") throw new Disproof(text);
      steps.push({ status: evidenceStep.status, text });
      proven.push({ deed, caveat: core.caveat(Object.keys(EFFECTS).indexOf(deed.effect)), evidenceStep, evidence });
    }
    return {
      status: steps.every((it) => it.status === "passed") ? "passed" : "unchecked",
      steps,
      proven,
      key,
      keyIsOwn,
    };
  } catch (error) {
    if (hasStatus(error, 401)) throw error;
    const status = error instanceof Disproof ? "failed" : "unchecked";
    return { status, steps: [...steps, { status, text: messageOf(error) }], proven: [], key, keyIsOwn };
  }
}

/**
 * @param {import("./core.js").Core} core
 * @param {string} leaf
 * @param {string} key
 */
async function proveLeaf(core, leaf, key) {
  const flaw = core.whyNotADeed(leaf);
  if (flaw !== null) throw new Disproof(`The service sent something that is not a deed: ${flaw}.`);
  /** @type {Deed} */
  const deed = JSON.parse(leaf);
  const proof = await getProof(deed.index);
  const answer = core.verifyProof(proof, leaf, key);
  if ("rejection" in answer) {
    const { code, message } = answer.rejection;
    if (code === "bad_key") throw new Error(`The key cannot be read: ${message}.`);
    throw new Disproof(`The proof of deed ${deed.index} was rejected: ${message}.`);
  }
  if (!answer.checkpoint.signatureChecked) throw new Error("The signature was not checked.");
  // The core proves the leaf at the proof's index, and does not read the leaf's own.
  if (proof.split("\n").find((line) => line.startsWith("index ")) !== `index ${deed.index}`) {
    throw new Disproof(`Deed ${deed.index} is at another place in the log.`);
  }
  return { deed, checkpoint: answer.checkpoint };
}

/**
 * A true proof of some other deed must not pass for this action's.
 * @param {string} id
 * @param {Deed[]} deeds
 * @returns {Step}
 */
function checkLineage(id, deeds) {
  const [first] = deeds;
  if (!first) throw new Error("There is no deed to check.");
  let earlier = -1;
  for (const deed of deeds) {
    if (deed.id !== id) throw new Disproof(`Deed ${deed.index} is of another action, ${JSON.stringify(deed.id)}.`);
    if (deed.amends !== (deed === first ? null : first.index) || deed.index <= earlier) {
      throw new Disproof("These are not a first deed and its amendments, in order.");
    }
    earlier = deed.index;
  }
  return {
    status: "passed",
    text: deeds.length > 1 ? "The deeds name this action, and are in order." : "The deed names this action.",
  };
}

/**
 * @param {string} id
 * @returns {Promise<(deed: Deed) => ReturnType<typeof openEvidence>>}
 */
async function evidenceSource(id) {
  try {
    const { deeds } = await getEvidence(id);
    return async (deed) => {
      const text = deeds.find((it) => it.deed === deed.index)?.evidence;
      if (typeof text === "string") return openEvidence(text, deed.digests.evidence);
      return {
        status: "unchecked",
        text: text === null ? "The service says that the evidence was pruned." : "The service sent no evidence.",
      };
    };
  } catch (error) {
    if (hasStatus(error, 401)) throw error;
    const text = hasStatus(error, 403)
      ? "The evidence is private, and you do not have the right “evidence”."
      : `The evidence could not be loaded: ${messageOf(error)}`;
    return async () => ({ status: "unchecked", text });
  }
}
