// Turns the service's counts, which skip empty periods, into evenly spaced bars.
import { getTimeline } from "./api.js";
import { VERDICT_NAMES } from "./words.js";

/** @typedef {Record<import("./words.js").Verdict, number>} Counts */
/** @typedef {{ start: number, end: number } & Counts} Bar */
/** @typedef {keyof typeof PERIOD_MS} Period */
/** @typedef {{ period: Period, perBar: number }} Scale */
/** @typedef {{ bars: Bar[], scale: Scale, cut: boolean }} Timeline */

const PERIOD_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };
const MOST_BARS = 72;
const FEWEST_BARS = 30;
/** The service gives no more than this many. */
const MOST_PERIODS = 500;

/** @type {Scale[]} */
const FINE_SCALES = [
  { period: "minute", perBar: 1 },
  { period: "minute", perBar: 5 },
  { period: "hour", perBar: 1 },
  { period: "hour", perBar: 6 },
];

/** @param {Scale} scale */
const widthOf = (scale) => PERIOD_MS[scale.period] * scale.perBar;

/**
 * @param {number} span
 * @returns {Scale}
 */
const scaleFor = (span) =>
  FINE_SCALES.find((it) => span <= widthOf(it) * MOST_BARS) ?? {
    period: "day",
    perBar: Math.ceil(span / PERIOD_MS.day / MOST_BARS),
  };

/**
 * @param {Record<string, string>} query
 * @returns {Promise<Timeline>}
 */
export async function loadBars(query) {
  const since = query.since ? Date.parse(query.since) : undefined;
  const until = query.until ? Date.parse(query.until) : undefined;
  /** @type {Period} */
  let period = since === undefined ? "day" : scaleFor((until ?? Date.now()) - since).period;
  for (;;) {
    const { periods } = await getTimeline({ ...query, period });
    const starts = periods.map((it) => Date.parse(it.start));
    const cut = periods.length >= MOST_PERIODS;
    // The service's clock may be ahead of this one.
    const last = Math.max(until === undefined ? Date.now() : until - 1, ...starts);
    const first = Math.min((cut ? undefined : since) ?? last, ...starts);
    const scale = scaleFor(last - first);
    // With no start given, only the answer shows that finer periods would fit.
    if (periods.length > 0 && PERIOD_MS[scale.period] < PERIOD_MS[period]) {
      period = scale.period;
      continue;
    }
    const width = widthOf(scale);
    const lastBar = Math.floor(last / width);
    const firstBar = Math.min(Math.floor(first / width), since === undefined ? lastBar - FEWEST_BARS + 1 : lastBar);
    const bars = Array.from({ length: lastBar - firstBar + 1 }, (_, at) => {
      const [start, end] = [(firstBar + at) * width, (firstBar + at + 1) * width];
      const within = periods.filter((it) => start <= Date.parse(it.start) && Date.parse(it.start) < end);
      return { start, end, ...sum(within) };
    });
    return { bars, scale, cut };
  }
}

/** @param {Counts[]} all */
export function sum(all) {
  const totals = { VERIFIED: 0, MISMATCH: 0, UNVERIFIABLE: 0 };
  for (const counts of all) for (const verdict of VERDICT_NAMES) totals[verdict] += counts[verdict];
  return totals;
}

/** @param {Counts} counts */
export const totalOf = (counts) => counts.VERIFIED + counts.MISMATCH + counts.UNVERIFIABLE;
