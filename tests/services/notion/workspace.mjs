// A stand-in for Notion's API that keeps state and rewrites as Notion does. It prints its URL.
// Each line of input names a member to drop from the next write, whose answer still says success.
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const WRITER = "Bearer ntn_writer";
const records = new Map();
const order = new Map();
const markdown = new Map();
let lost;

const dashed = (id) => id.replaceAll("-", "").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
const minute = (time) => new Date(Math.floor(time / 60000) * 60000).toISOString();
const kindOf = (value) => value.type ?? Object.keys(value).find((key) => key !== "object");
const childrenOf = (id) => order.get(id) ?? order.set(id, []).get(id);
const refusal = (status, code) => ({ object: "error", status, code, message: code });

function add(object, members, time = Date.now()) {
  const id = `abcdef00-0000-4000-8000-${String(records.size + 1).padStart(12, "0")}`;
  records.set(id, { object, id, created_time: minute(time), in_trash: false, ...members });
  return records.get(id);
}

function find(id, token) {
  const record = records.get(dashed(id));
  if (!record || (record.private && token !== WRITER)) throw refusal(404, "object_not_found");
  return record;
}

function richText(sent) {
  const runs = [];
  for (const { text, annotations: given } of sent) {
    if (typeof text.content !== "string" || text.content.length > 2000) {
      throw refusal(400, "validation_error");
    }
    const annotations = { bold: false, italic: false, code: false, color: "default", ...given };
    const [link, last] = [text.link ?? null, runs.at(-1)];
    if (JSON.stringify([last?.annotations, last?.text.link]) === JSON.stringify([annotations, link])) {
      last.plain_text = last.text.content += text.content;
    } else {
      runs.push({ type: "text", text: { ...text, link }, annotations, plain_text: text.content });
    }
  }
  return runs;
}

function moment(sent, timeZone = "UTC") {
  if (!sent?.includes("T")) return sent ?? null;
  const zone = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offset = zone.format(new Date(sent)).split("GMT")[1] || "+00:00";
  return `${sent.slice(0, 16)}:00.000${sent.match(/[+-]\d\d:\d\d$/)?.[0] ?? offset}`;
}

const REWRITE = {
  title: richText,
  rich_text: richText,
  date: (it) => ({ start: moment(it.start, it.time_zone), end: moment(it.end, it.time_zone), time_zone: null }),
  multi_select: (all) => all.map(({ name }) => ({ id: name, name, color: "gray" })),
  people: (all) => all.map(({ id }) => ({ object: "user", id: dashed(id) })),
};
const rewritten = (members) =>
  Object.fromEntries(Object.entries(members).map(([key, it]) => [key, REWRITE[key]?.(it) ?? it]));

function parentOf(sent) {
  const { object, id, source } = find(sent.page_id ?? sent.database_id, WRITER);
  if (object === "page") return { type: "page_id", page_id: id };
  return { type: "data_source_id", data_source_id: source, database_id: id };
}

function setPage(page, { properties = {}, archived, in_trash = archived, icon }) {
  for (const [name, sent] of Object.entries(properties)) {
    const type = kindOf(sent);
    page.properties[name] = { id: type, type, ...rewritten(sent) };
  }
  page.in_trash = in_trash ?? page.in_trash;
  const [, name, color] = icon?.external?.url.match(/notion\.so\/icons\/(.+)_(.+)\.svg/) ?? [];
  page.icon = name ? { type: "icon", icon: { name, color } } : (icon ?? page.icon);
  return page;
}

function setSource(source, { title, properties = {} }) {
  source.title = title ? richText(title) : source.title;
  for (const [name, sent] of Object.entries(properties)) {
    if (sent) source.properties[name] = { id: name, name, type: kindOf(sent), ...sent };
    else delete source.properties[name];
  }
  return source;
}

// Answers with the new blocks and all that follow them.
function append(parent, { children = [], after }) {
  const siblings = childrenOf(parent);
  const start = after ? siblings.indexOf(dashed(after)) + 1 : siblings.length;
  const ids = children.map((sent) => {
    const type = kindOf(sent);
    const { children, ...body } = sent[type];
    const { id } = add("block", { type, [type]: { color: "default", ...rewritten(body) } });
    append(id, { children });
    return id;
  });
  siblings.splice(start, 0, ...ids);
  return siblings.slice(start).map((id) => records.get(id));
}

function editMarkdown(id, { replace_content, update_content }) {
  let text = replace_content?.new_str ?? markdown.get(id);
  for (const it of update_content?.content_updates ?? []) text = text.replace(it.old_str, it.new_str);
  markdown.set(id, text.replace(/\n+/g, "\n").replace(/^\* /gm, "- ").replace(/(?<!\\)\$/g, "\\$"));
}

function list(all, query) {
  const start = Number(query.get("start_cursor"));
  const has_more = start + 20 < all.length;
  return { object: "list", results: all.slice(start, start + 20), has_more, next_cursor: has_more ? `${start + 20}` : null };
}

function answer({ method, url, headers }, body) {
  if (!headers["notion-version"]) throw refusal(400, "missing_version");
  const { pathname, searchParams: query } = new URL(url, "http://127.0.0.1");
  const [kind, id, part, property] = pathname.split("/").slice(2);
  const record = id && find(id, headers.authorization);
  switch ([method, kind, part].join(" ").trim()) {
    case "GET pages": {
      const shown = structuredClone(record);
      for (const it of Object.values(shown.properties)) it.people &&= it.people.slice(0, 25);
      return shown;
    }
    case "GET pages properties": {
      const { type, [type]: all } = Object.values(record.properties).find((it) => it.id === property);
      return list(all.map((it) => ({ object: "property_item", type, [type]: it })), query);
    }
    case "POST pages": {
      const page = setPage(add("page", { parent: parentOf(body.parent), properties: {} }), body);
      childrenOf(page.parent.page_id).push(page.id);
      append(page.id, body);
      return page;
    }
    case "PATCH pages":
      return setPage(record, body);
    case "POST pages move":
      return Object.assign(record, body.parent && { parent: parentOf(body.parent) });
    case "PATCH pages markdown":
      editMarkdown(record.id, body);
    // falls through
    case "GET pages markdown":
      return { object: "page_markdown", id, markdown: markdown.get(record.id) ?? "", truncated: false };
    case "GET blocks children": {
      const asBlock = (it) => (it.object === "page" ? { ...it, type: "child_page", child_page: {} } : it);
      return list(childrenOf(record.id).map((it) => asBlock(records.get(it))).filter((it) => !it.in_trash), query);
    }
    case "PATCH blocks children":
      return list(append(record.id, body), query);
    case "PATCH blocks":
      if (typeof body.type === "object") throw refusal(400, "validation_error");
      Object.assign(record[record.type], rewritten(body[record.type] ?? {}));
      return record;
    case "DELETE blocks":
      return Object.assign(record, { in_trash: true });
    case "POST comments":
      return add("comment", { parent: parentOf(body.parent), rich_text: richText(body.rich_text) });
    case "GET comments": {
      const isListed = (it) => it.object === "comment" && it.parent.page_id === query.get("block_id");
      return record ?? list([...records.values()].filter(isListed), query);
    }
    case "POST data_sources":
      return setSource(add("data_source", { parent: body.parent, properties: {} }), body);
    case "PATCH data_sources":
      return setSource(record, body);
    case "GET blocks":
    case "GET data_sources":
    case "GET databases":
      return record;
    default:
      throw refusal(400, "invalid_request_url");
  }
}

// Records 1 to 4: a page, a page that the reader may not see, a data source and its database.
add("page", { properties: {} }, 0);
add("page", { properties: {}, private: true }, 0);
add("database", { source: add("data_source", { properties: {} }, 0).id }, 0);

const server = createServer(async (request, response) => {
  const text = Buffer.concat(await request.toArray()).toString();
  let reply;
  try {
    const body = JSON.parse(text || "{}", (key, value) => (key === lost ? undefined : value));
    if (text) lost = undefined;
    reply = answer(request, body);
  } catch (error) {
    if (error.object !== "error") throw error;
    reply = error;
  }
  response.writeHead(reply.status ?? 200, { "content-type": "application/json" });
  response.end(JSON.stringify(reply));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));

createInterface({ input: process.stdin })
  .on("line", (line) => console.log((lost = line)))
  .on("close", () => process.exit());
