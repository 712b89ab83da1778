// Tells a record that was made twice by accident from one that was repeated on purpose.

import { sameCalls } from "attestor:api/history@0.1.0";
import { compared } from "./intent.js";

/** @import { Order, OtherAction } from "attestor:api/history@0.1.0" */
/** @import { Class, Reason } from "attestor:api/types@0.1.0" */
/** @import { Creation } from "./creation.js" */
/** @import { Stored } from "./intent.js" */
/** @import { Patience } from "./patience.js" */

/** Clocks disagree, and some services keep whole minutes. */
export const CLOCK_SKEW_MS = 120_000;

/** @type {(began: number, patience: Patience) => number} */
export const listedFrom = (began, patience) => began - patience.duplicateWindowMs - CLOCK_SKEW_MS;

/** @type {(kind: Class, message: string, code?: string) => Reason} */
const reason = (kind, message, code = "duplicate_effect") => ({ level: "l1", class: kind, code, message });

/** @type {(creation: Creation, message: string) => Reason} */
const repeat = ({ patience }, message) => reason(patience.allowsRepeats ? "note" : "gap", message);

/** @param {OtherAction} call Its own read-back found no record. */
const leftNothing = (call) => call.codes.some((code) => ["failure_confirmed", "record_not_found"].includes(code));

/** @param {OtherAction} call Its own read-back found its record. */
const hasLanded = (call) => call.codes.some((code) => ["record_matches", "changed_despite_failure"].includes(code));

/** @param {Creation} creation */
const recentCalls = ({ call, began = Number(call.now), patience }) =>
  sameCalls().filter((it) => Number(it.ended) >= began - patience.duplicateWindowMs);

/** @type {(creation: Creation, record: Stored) => Promise<Reason | undefined>} */
export async function duplicateOf(creation, record) {
  const [{ intent, patience, began }, { created }] = [creation, record];
  if (created === undefined) return undatedTwinOf(creation, record);
  const recent = await intent.recent?.(listedFrom(Math.min(began ?? created, created), patience));
  if (!recent) return byTheLedgerAlone(creation);
  const twins = [];
  for (const other of recent.filter((it) => it.id !== record.id && intent.resembles?.(it))) {
    if (other.created === undefined || Math.abs(other.created - created) > patience.duplicateWindowMs) continue;
    if ((await compared(intent, other)).differences.length === 0) twins.push({ ...other, created: other.created });
  }
  if (twins.length === 0) return undefined;
  const calls = recentCalls(creation);
  // A bot may have added to a twin, so the ledger's word on its arguments counts for more.
  const kept = twins.filter((it) => calls.length > 0 || !intent.showsOtherArguments?.(it, record));
  return weigh(
    creation,
    created,
    kept.sort((a, b) => a.created - b.created),
    calls,
  );
}

/** @type {(creation: Creation, created: number, all: {id: string, created: number}[], calls: OtherAction[]) => Reason | undefined} */
function weigh(creation, created, all, calls) {
  const { intent, call, earlier, began } = creation;
  /** @param {Order} order */
  const effective = (order) => calls.filter((it) => it.order === order && !leftNothing(it));
  // A later twin is the later call's to answer for.
  const later = all.filter((it) => it.created > created).length;
  const isPrompt = began !== undefined && Number(call.now) - began <= CLOCK_SKEW_MS;
  const twins = all.slice(0, all.length - (earlier && isPrompt ? Math.min(later, effective("later").length) : later));
  const twin = twins.at(-1);
  if (!twin) return undefined;
  const apart = Math.max(Math.floor(Math.abs(twin.created - created) / 1000), 1);
  const fact = `${intent.subject} is the same as ${twin.id}, made within ${apart} s of it`;

  const [overlapping] = effective("overlapping");
  if (overlapping)
    return reason("violation", `${fact}, and the same call, \`${overlapping.id}\`, ran at the same time.`);
  // One that seemed to leave nothing may have landed late, which is likeliest only if no other call accounts for the twin.
  const retried = effective("earlier")[0] ?? calls.find((it) => it.order === "earlier");
  if (retried && retried.outcome !== "success") {
    return reason("violation", `${fact}, and this call repeats \`${retried.id}\`, which failed or went unanswered.`);
  }
  // A list that lags may have hidden an earlier call's record from the before-look.
  const seenBefore = all.filter((it) => earlier?.includes(it.id)).length;
  if (earlier && twins.length > Math.max(seenBefore, effective("earlier").length)) {
    return reason("violation", `${fact}, and both appeared during this call.`);
  }
  return repeat(creation, `${fact}, and nothing shows whether that was meant.`);
}

/**
 * For a service that has no list of the container.
 * @param {Creation} creation
 */
function byTheLedgerAlone(creation) {
  const other = recentCalls(creation).find(
    (it) => it.order !== "later" && !leftNothing(it) && !it.codes.includes("value_mismatch"),
  );
  if (!other) {
    return reason(
      "note",
      "The service has no list to search, and the ledger has no call like this.",
      "duplicates_not_checked",
    );
  }
  const message = `${creation.intent.subject} may be the same as what the same call, \`${other.id}\`, made.`;
  return other.order === "earlier" && other.outcome === "success" ? repeat(creation, message) : reason("gap", message);
}

/**
 * With no dates, only a before-look tells a new twin from an old one.
 * @type {(creation: Creation, record: Stored) => Promise<Reason | undefined>}
 */
async function undatedTwinOf(creation, record) {
  const { intent, call, patience, earlier, began = Number(call.now) } = creation;
  const twins = [];
  for (const other of (await intent.recent?.(listedFrom(began, patience))) ?? []) {
    if (other.id === record.id || !intent.resembles?.(other)) continue;
    if ((await compared(intent, other)).differences.length === 0) twins.push(other.id);
  }
  if (twins.length === 0) return undefined;
  const fresh = twins.filter((id) => !earlier?.includes(id));
  const fact = `${intent.subject} is the same as ${fresh[0] ?? twins[0]}`;
  const unexplained = repeat(creation, `${fact}, and nothing shows whether that was meant.`);
  if (!earlier) return unexplained;
  const calls = recentCalls(creation);
  const later = calls.filter((it) => it.order === "later" && !leftNothing(it));
  if (fresh.length > later.length) return reason("violation", `${fact}, and both appeared during this call.`);

  // Only the ledger shows that an old twin may be recent.
  const others = calls.filter((it) => it.order !== "later");
  const other = others.find((it) => !leftNothing(it)) ?? others[0];
  if (!other || fresh.length === twins.length) return undefined;
  if (other.order === "earlier" && other.outcome === "success") return unexplained;
  const repeats = `${fact}, and this call repeats \`${other.id}\``;
  return hasLanded(other)
    ? reason("violation", `${repeats}, which had made its record.`)
    : reason("gap", `${repeats}, which may have made that one.`);
}
