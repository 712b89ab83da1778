// Rows as a file for a spreadsheet.
import { element } from "./dom.js";

/** What a spreadsheet would run as a formula, or rewrite as another number or a date. */
const NOT_KEPT_AS_TEXT = /^\s*[=+\-@＝＋－＠]|^[\t\r\n']|^0\d|^\d+[-/:eE][\d+-]|^[\d.]{16,}$/;

/** @type {(values: import("./rows.js").Values | null, column: string) => string | null | undefined} */
export const valueOf = (values, column) => (values && Object.hasOwn(values, column) ? values[column] : undefined);

/**
 * A leading apostrophe keeps it text. Null is an empty field with no quotes.
 * @param {string | null | undefined} text
 */
function field(text) {
  if (text === null) return "";
  const kept = text ?? "(not kept)";
  return `"${NOT_KEPT_AS_TEXT.test(kept) ? "'" : ""}${kept.replaceAll('"', '""')}"`;
}

/**
 * @param {import("./rows.js").TableRows} table
 * @param {import("./rows.js").Row[]} rows
 */
export function downloadCsv({ table, operation, columns }, rows) {
  /** @type {("before" | "after")[]} */
  const sides = operation === "update" ? ["before", "after"] : [operation === "insert" ? "after" : "before"];
  const names = columns.flatMap((name) => sides.map((side) => (sides.length > 1 ? `${name} (${side})` : name)));
  const lines = [
    ["table", "operation", "stray", ...names],
    ...rows.map((row) => [
      table,
      operation,
      row.stray ? "yes" : "no",
      ...columns.flatMap((name) => sides.map((side) => valueOf(row[side], name))),
    ]),
  ];
  // Without the mark, Excel reads it in the machine's own encoding.
  const file = new Blob(["\ufeff", ...lines.map((it) => `${it.map(field).join(",")}\r\n`)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  element("a", { href, download: `${table.replace(/[^\w.-]/g, "_")}-${operation}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
