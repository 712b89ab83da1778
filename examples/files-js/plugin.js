import { Gap, REDACTED, connector, found, members, readEntry } from "./attestor.js";

/** @import { Call } from "./attestor.js" */

/** The arguments that name what each tool changes. */
const PATHS = new Map([
  ["write_file", ["path"]],
  ["edit_file", ["path"]],
  ["create_directory", ["path"]],
  ["move_file", ["source", "destination"]],
]);

// What is at a path is one string, so that it compares with === and fits in the before-look.
const [NOTHING, TEXT, BYTES, FOLDER] = ["nothing", "text:", "bytes:", "folder:"];

export const observer = connector({
  name: "files-js",
  version: "0.1.0",
  capabilities: ["files"],
  writes: [...PATHS.keys()],
  reads: [
    "read_file",
    "read_text_file",
    "read_media_file",
    "read_multiple_files",
    "get_file_info",
    "search_files",
    "list_directory",
    "list_directory_with_sizes",
    "directory_tree",
    "list_allowed_directories",
  ],
  codes: {
    file_state: ["The path was read back."],
    path_unsure: [
      "The server may mean another place by this path.",
      "Give the tool an absolute path with no `..`.",
    ],
    no_before_look: [
      "What was there before is not known.",
      "Run the server behind `attestor proxy`.",
    ],
    not_comparable: ["What should be there cannot be told for sure."],
  },

  interpret: (call) => (isDryRun(call) ? { writes: false } : { locators: pathsOf(call) }),

  lookBefore: (call) =>
    PATHS.has(call.action.verb) ? JSON.stringify(pathsOf(call).map(look)) : undefined,

  observe(call, recalled) {
    const paths = pathsOf(call);
    /** @type {string[] | undefined} */
    const before = recalled === undefined ? undefined : JSON.parse(recalled);
    const after = paths.map(look);
    const change = before?.some((was, index) => was !== after[index]) ? "changed" : "not-observed";
    const seen = paths.map((path, index) => `${summary(after[index])} at ${path}`).join(", and ");
    if (isIntended(call, before, after)) {
      // A folder that was there may have gained a name from anyone.
      const isOwn =
        change === "changed" &&
        (call.action.verb !== "create_directory" || before?.[0] === NOTHING);
      return {
        ...found(
          isOwn ? "intended-by-this-action" : "intended",
          "file_state",
          `There is ${seen}, as asked.`,
        ),
        change,
      };
    }
    if (paths.some((path, index) => after[index] === NOTHING && /[\u0080-\uffff]/.test(path))) {
      throw new Gap(
        "path_unsure",
        `There is ${seen}, but the server also takes other Unicode spellings of a name.`,
      );
    }
    return {
      ...found("other", "file_state", `There is ${seen}, which is not what was asked.`),
      change,
    };
  },
});

/** @param {Call} call */
const isDryRun = ({ action, args }) => action.verb === "edit_file" && args.dryRun === true;

/**
 * @param {Call} call
 * @param {string[] | undefined} before
 * @param {string[]} after
 */
function isIntended(call, before, after) {
  const { action, args } = call;
  if (action.verb === "write_file") return after[0] === TEXT + textOf(args.content);
  if (action.verb === "create_directory") return after[0].startsWith(FOLDER);
  if (!before || before[0] === NOTHING)
    throw new Gap("no_before_look", "The file was not seen before the call.");
  if (action.verb === "move_file") return after[0] === NOTHING && after[1] === before[0];
  return isDryRun(call) ? after[0] === before[0] : isEdited(args.edits, before[0], after[0]);
}

/**
 * As the server does: line ends become LF, and each edit replaces its first match.
 * @param {unknown} edits
 * @param {string} was
 * @param {string} is
 */
function isEdited(edits, was, is) {
  if (!Array.isArray(edits))
    throw new Gap("unresolved_template", "The argument `edits` is not a list.");
  if (!was.startsWith(TEXT))
    throw new Gap("not_comparable", "What was edited is not text in UTF-8.");
  const unix = (/** @type {unknown} */ text) => textOf(text).replaceAll("\r\n", "\n");
  const pairs = edits.map(members).map((edit) => [unix(edit.oldText), unix(edit.newText)]);
  let expected = unix(was.slice(TEXT.length));
  for (const [oldText, newText] of pairs) {
    if (!expected.includes(oldText))
      throw new Gap(
        "not_comparable",
        "An edit has no exact match, so the server may have matched it loosely.",
      );
    expected = expected.replace(oldText, () => newText);
  }
  if (is === TEXT + expected) return true;
  if (
    is !== was &&
    is.startsWith(TEXT) &&
    pairs.every(([, newText]) => is.includes(newText, TEXT.length))
  ) {
    throw new Gap(
      "not_comparable",
      "The file has the new text and other changes too, as when two edits overlap.",
    );
  }
  return false;
}

/** @param {Call} call */
function pathsOf({ action, args }) {
  const names = PATHS.get(action.verb);
  if (!names) throw new Gap("unknown_tool", `The connector cannot read back \`${action.verb}\`.`);
  return names.map((name) => {
    const path = textOf(args[name]);
    const parts = path.split("/").filter((part) => part !== "" && part !== ".");
    // A client can change where relative paths start, and the server drops `..` before links.
    if (!path.startsWith("/") || parts.includes(".."))
      throw new Gap("path_unsure", `${path} is relative, or has \`..\` in it.`);
    return `/${parts.join("/")}`;
  });
}

/** @param {string} path */
function look(path) {
  const entry = readEntry(path);
  if (!entry) return NOTHING;
  if (entry.tag === "folder") return FOLDER + textOf(entry.val.join("/"));
  const text = textOf(new TextDecoder("utf-8", { ignoreBOM: true }).decode(entry.val));
  const bytes = entry.val.toBase64();
  return new TextEncoder().encode(text).toBase64() === bytes ? TEXT + text : BYTES + bytes;
}

/** @param {unknown} value */
function textOf(value) {
  if (typeof value !== "string")
    throw new Gap("unresolved_template", "An argument is missing, or is not text.");
  if (value.includes(REDACTED))
    throw new Gap("not_comparable", `${REDACTED} may stand for any credential.`);
  return value;
}

/** @param {string} state */
function summary(state) {
  if (state === NOTHING) return "nothing";
  if (state.startsWith(FOLDER)) return "a folder";
  if (state.startsWith(BYTES)) return "a binary file";
  return `a file that starts ${JSON.stringify(state.slice(TEXT.length).slice(0, 40))}`;
}
