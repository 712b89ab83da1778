// Requests to the service. Nothing that comes from here has been verified.
import { token } from "./stored.js";

/** @typedef {import("./words.js").Verdict} Verdict */
/** @typedef {{ leaf: string, summary?: string, pending: boolean }} Listed */
/** @typedef {{ deed: number, altered: string }} Altered */
/** @typedef {{ id: string, verb: string, target: string, reported: boolean, leaseUntil: string }} Attempt */
/** @typedef {{ name: string | null, rights: string[] }} Caller */
/** @typedef {Record<string, { meaning: string, advice: string }>} Codes */
/** @typedef {{ start: string } & Record<Verdict, number>} Period */

const PATIENCE_MS = 30_000;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {boolean} isAltered The ledger does not verify.
   */
  constructor(status, message, isAltered = false) {
    super(message);
    this.status = status;
    this.isAltered = isAltered;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof Refusal && error.status === status;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} path
 * @param {object} [sent] With this, it is a POST.
 */
async function ask(path, sent) {
  const secret = token.get();
  const response = await fetch(path, {
    headers: { ...(secret !== null && { authorization: `Bearer ${secret}` }), "content-type": "application/json" },
    ...(sent && { method: "POST", body: JSON.stringify(sent) }),
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("The service did not answer.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  const detail = typeof problem?.detail === "string" ? problem.detail : `The service answered ${response.status}.`;
  throw new Refusal(response.status, detail, problem?.type === "urn:attestor:altered");
}

/**
 * @param {string} id
 * @param {"actions" | "approvals"} among
 */
function actionPath(id, among = "actions") {
  // A browser resolves these two in a path, however they are encoded.
  if (id === "." || id === "..") throw new Error(`A browser cannot ask for this id. Run: attestor log show ${id}`);
  return `v1/${among}/${encodeURIComponent(id)}`;
}

/**
 * @param {Record<string, string>} query
 * @returns {Promise<{ actions: Listed[], altered?: Altered[], next: number | null }>}
 */
export const listActions = async (query) => (await ask(`v1/actions?${new URLSearchParams(query)}`)).json();

/**
 * @param {Record<string, string>} query
 * @returns {Promise<{ periods: Period[] }>}
 */
export const getTimeline = async (query) => (await ask(`v1/timeline?${new URLSearchParams(query)}`)).json();

/**
 * @param {string} id
 * @returns {Promise<{ deeds: Listed[] }>}
 */
export const getAction = async (id) => (await ask(actionPath(id))).json();

/**
 * @param {string} id
 * @returns {Promise<{ deeds: { deed: number, evidence?: string | null }[] }>}
 */
export const getEvidence = async (id) => (await ask(`${actionPath(id)}/evidence`)).json();

/** @param {number} index */
export const getProof = async (index) => (await ask(`v1/proofs/inclusion/${index}`)).text();

export const getKey = async () => (await (await ask("v1/key")).text()).trim();

/** @returns {Promise<string[]>} */
export const getRotations = async () => (await (await ask("v1/key/rotations")).json()).rotations;

export const getCheckpoint = async () => (await ask("v1/checkpoint")).text();

/** @returns {Promise<Caller>} */
export const getCaller = async () => (await ask("v1/caller")).json();

/** @returns {Promise<Codes>} */
export const getCodes = async () => (await (await ask("v1/codes")).json()).codes;

/** @returns {Promise<Record<"target" | "verb" | "actor", string[]>>} */
export const getKnownValues = async () => (await ask("v1/filters")).json();

/** @returns {Promise<Attempt[]>} */
export const listAttempts = async () => (await (await ask("v1/attempts")).json()).attempts;

/**
 * @param {Record<string, string>} query
 * @returns {Promise<import("./today.js").Summary>}
 */
export const getSummary = async (query) => (await ask(`v1/summary?${new URLSearchParams(query)}`)).json();

/** @returns {Promise<import("./approval.js").Request[]>} */
export const listRequests = async () => (await (await ask("v1/approvals")).json()).requests;

/**
 * @param {string} id
 * @returns {Promise<import("./approval.js").Request>}
 */
export const getRequest = async (id) => (await ask(actionPath(id, "approvals"))).json();

/**
 * @param {string} id
 * @param {"approve" | "deny"} verb
 * @param {{ by: string, digest: string | undefined }} answer
 */
export const sendAnswer = (id, verb, answer) => ask(`${actionPath(id, "approvals")}/${verb}`, answer);

/**
 * @param {string} id
 * @param {"actions" | "approvals"} among
 * @param {Record<string, string>} query
 * @returns {Promise<import("./rows.js").Part[]>}
 */
export const getRows = async (id, among, query) =>
  (await (await ask(`${actionPath(id, among)}/rows?${new URLSearchParams(query)}`)).json()).parts;

/**
 * @param {string} id
 * @param {Record<string, string>} query
 * @returns {Promise<import("./undo.js").UndoPlan>}
 */
export const getUndoPlan = async (id, query) =>
  (await ask(`${actionPath(id)}/undo?${new URLSearchParams(query)}`)).json();
