// Rows by table and operation, a page at a time.
import { hasStatus, messageOf } from "./api.js";
import { downloadCsv, valueOf } from "./csv.js";
import { button, card, element, named, quiet, setChildren, table } from "./dom.js";
import { excerpt } from "./excerpt.js";
import { count, grouped } from "./words.js";

/** @typedef {Record<string, string | null>} Values A column whose value is not known is left out. */
/** @typedef {{ stray: boolean, before: Values | null, after: Values | null }} Row */
/** @typedef {keyof typeof DONE} Operation */
/** @typedef {{ table: string, operation: Operation, count: number, kept: number, stray: number, columns: string[], rows: Row[] }} TableRows */
/** @typedef {{ sql: string | null, parameters: (string | null)[] }} Sql */
/** @typedef {{ committed: boolean, asked: boolean, statements: Sql[], tables: TableRows[] }} Part */
/** @typedef {(query: Record<string, string>) => Promise<TableRows[]>} Source Gives every table, with the rows that the query asks for. */

const DONE = { insert: "inserted", update: "updated", delete: "deleted", truncate: "truncated", drop: "dropped" };
const PAGE_ROWS = 20;
const DOWNLOAD_ROWS = 100_000;
const MOST_CHARACTERS = 80;

export const FIRST_PAGE = { limit: String(PAGE_ROWS) };

/**
 * @param {Part[]} parts
 * @param {(query: Record<string, string>) => Promise<Part[]>} load
 */
export function changesCard(parts, load) {
  /** @type {Source} */
  const source = async (query) => (await load(query)).flatMap((it) => it.tables);
  const all = parts.flatMap((it) => it.tables);
  const sections = parts.flatMap(({ committed, statements, tables }) => [
    element("h3", {}, committed ? "Committed" : "Rolled back, so none of this happened"),
    excerpt(statements.map(written).join("\n"), "pre"),
    ...tables.map((it) =>
      tableRows(it, all.indexOf(it), `${committed ? "" : "would be "}${DONE[it.operation]}`, source),
    ),
  ]);
  const made = card("Changes", ...sections, quiet("The service made these tables from the evidence."));
  made.classList.add("changes");
  return made;
}

/** @param {Sql} statement */
const written = ({ sql, parameters }) =>
  [sql ?? "(its text is not known)", ...parameters.map((it, at) => `  $${at + 1} = ${JSON.stringify(it)}`)].join("\n");

/**
 * @param {TableRows} first With its first page of rows.
 * @param {number} number Its place among the source's tables.
 * @param {string} verb
 * @param {Source} source
 */
export function tableRows(first, number, verb, source) {
  const { table: name, operation, kept, stray } = first;
  const isRemoval = operation === "truncate" || operation === "drop";
  const rows = count(first.count, "row");
  const what = isRemoval ? `${verb}${first.count > 0 ? `, with ${rows}` : ""}` : `${rows} ${verb}`;
  const label = `${name}: ${what}`;
  const heading = element(
    "h4",
    {},
    element("span", {}, named(name), `: ${what}`),
    stray > 0 && element("span", { class: "badge bad" }, `${grouped(stray)} not asked for`),
  );
  const section = element("section", { class: "table-rows", "aria-label": label }, heading);
  if (kept < first.count && !isRemoval)
    section.append(quiet(`The evidence has ${grouped(kept)} of them, and a count of the rest.`));
  if (kept === 0) return section;

  const scroller = element("div", { class: "scroller", tabindex: "0", role: "group", "aria-label": `Rows of ${name}` });
  const position = element("p", { class: "quiet", "aria-live": "polite" });
  const last = Math.floor((kept - 1) / PAGE_ROWS) * PAGE_ROWS;
  let offset = 0;
  /** @type {(from: number, limit: number) => Promise<Row[]>} */
  const fetchRows = async (from, limit) =>
    (await source({ table: String(number), offset: String(from), limit: String(limit) }))[number]?.rows ?? [];
  /** @param {() => Promise<void>} work */
  async function busy(work) {
    section.ariaBusy = "true";
    await work().catch((error) =>
      setChildren(position, hasStatus(error, 401) ? "The token was not accepted." : messageOf(error)),
    );
    section.ariaBusy = null;
  }
  /** @type {[string, () => number][]} */
  const turns = [
    ["First", () => 0],
    ["Previous", () => Math.max(offset - PAGE_ROWS, 0)],
    ["Next", () => Math.min(offset + PAGE_ROWS, last)],
    ["Last", () => last],
  ];
  // A button that is disabled would drop the focus.
  const buttons = turns.map(([text, to]) => ({
    to,
    made: button(text, () => void (to() !== offset && busy(async () => show(to(), await fetchRows(to(), PAGE_ROWS))))),
  }));
  /** @type {(from: number, shown: Row[]) => void} */
  function show(from, shown) {
    offset = from;
    const cells = shown.map((row, at) => [rowLabel(row, from + at + 1), ...first.columns.map((it) => cell(row, it))]);
    setChildren(scroller, table(label, ["Row", ...first.columns], cells));
    setChildren(position, `${grouped(from + 1)}–${grouped(from + shown.length)} of ${grouped(kept)}`);
    for (const { to, made } of buttons) made.ariaDisabled = String(to() === offset);
  }
  show(0, first.rows);
  const download = button(
    "Download CSV",
    () => void busy(async () => downloadCsv(first, await fetchRows(0, DOWNLOAD_ROWS))),
  );
  section.append(
    scroller,
    element("div", { class: "controls" }, position, ...(last > 0 ? buttons.map((it) => it.made) : []), download),
  );
  return section;
}

/** @type {(row: Row, number: number) => Node} */
const rowLabel = (row, number) =>
  element("span", {}, grouped(number), row.stray && element("span", { class: "badge bad" }, "stray"));

/**
 * Only a value that changed is marked.
 * @param {Row} row
 * @param {string} column
 */
function cell(row, column) {
  const [before, after] = [valueOf(row.before, column), valueOf(row.after, column)];
  if (before === undefined || after === undefined || before === after)
    return value(after === undefined ? before : after);
  return element(
    "span",
    {},
    element("del", { class: "bad" }, value(before)),
    " → ",
    element("ins", { class: "good" }, value(after)),
  );
}

/** @param {string | null | undefined} text */
function value(text) {
  if (!text) return element("i", { class: "quiet" }, text === null ? "null" : text === "" ? "empty" : "not kept");
  return named(text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text);
}
