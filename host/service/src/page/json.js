// JSON whose numbers keep every digit.

/** @typedef {{ rawJSON: string }} ExactNumber */

const { rawJSON } = /** @type {{ rawJSON?: (source: string) => ExactNumber }} */ (JSON);

/** False in a browser without source-text access. */
export const KEEPS_DIGITS = rawJSON !== undefined;

/**
 * @param {string} text
 * @returns {unknown}
 */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, /** @type {{ source: string } | undefined} */ context = undefined) =>
    typeof value === "number" && rawJSON && context ? rawJSON(context.source) : value,
  );

/** @param {unknown} value */
export const written = (value) => JSON.stringify(value, null, 2);
