// Requests to the service. Nothing that comes from here has been verified.
import { token } from "./stored.js";

/** @typedef {import("./words.js").Verdict} Verdict */
/** @typedef {{ leaf: string, summary?: string, pending: boolean }} Listed */
/** @typedef {{ start: string } & Record<Verdict, number>} Period */

const PATIENCE_MS = 30_000;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof Refusal && error.status === status;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} path */
async function get(path) {
  const secret = token.get();
  const headers = secret === null ? {} : { authorization: `Bearer ${secret}` };
  const response = await fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
    () => {
      throw new Error("The service did not answer.");
    },
  );
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  const detail = typeof problem?.detail === "string" ? problem.detail : `The service answered ${response.status}.`;
  throw new Refusal(response.status, detail);
}

/** @param {string} id */
function actionPath(id) {
  // A browser resolves these two in a path, however they are encoded.
  if (id === "." || id === "..") throw new Error(`A browser cannot ask for this id. Run: attestor log show ${id}`);
  return `v1/actions/${encodeURIComponent(id)}`;
}

/**
 * @param {Record<string, string>} query
 * @returns {Promise<{ actions: Listed[], next: number | null }>}
 */
export const listActions = async (query) => (await get(`v1/actions?${new URLSearchParams(query)}`)).json();

/**
 * @param {Record<string, string>} query
 * @returns {Promise<{ periods: Period[] }>}
 */
export const getTimeline = async (query) => (await get(`v1/timeline?${new URLSearchParams(query)}`)).json();

/**
 * @param {string} id
 * @returns {Promise<{ deeds: Listed[] }>}
 */
export const getAction = async (id) => (await get(actionPath(id))).json();

/**
 * @param {string} id
 * @returns {Promise<{ deeds: { deed: number, evidence?: string | null }[] }>}
 */
export const getEvidence = async (id) => (await get(`${actionPath(id)}/evidence`)).json();

/** @param {number} index */
export const getProof = async (index) => (await get(`v1/proofs/inclusion/${index}`)).text();

export const getKey = async () => (await (await get("v1/key")).text()).trim();
