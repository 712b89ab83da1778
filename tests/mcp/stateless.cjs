// The official client and server of revision 2026-07-28, with a tool that asks before it acts.
// Usage: stateless.cjs (serve | listen | stdio COMMAND… | http URL)
const { createServer } = require("node:http");
const { Readable } = require("node:stream");
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
const { McpServer, createMcpHandler, inputRequired } = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");

function mailer() {
  const server = new McpServer({ name: "mailer", version: "2" });
  server.registerTool("send", {}, ({ mcpReq }) => {
    if (mcpReq.inputResponses?.sure) return { content: [{ type: "text", text: "sent" }] };
    const sure = inputRequired.elicit({ message: "Send it?", requestedSchema: { type: "object", properties: {} } });
    return inputRequired({ inputRequests: { sure } });
  });
  return server;
}

function listen() {
  const handler = createMcpHandler(mailer);
  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const answer = await handler.fetch(new Request(`http://${headers.host}${request.url}`, { method, headers, body, duplex: "half" }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
  server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}`));
}

async function call(transport) {
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: { pin: "2026-07-28" } } };
  const client = new Client({ name: "stateless", version: "2" }, options);
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  await client.connect(transport);
  console.log(JSON.stringify(await client.callTool({ name: "send", arguments: {} })));
  await client.close();
}

const [kind, place, ...args] = process.argv.slice(2);
({
  serve: () => serveStdio(mailer),
  listen,
  stdio: () => call(new StdioClientTransport({ command: place, args, env: process.env })),
  http: () => call(new StreamableHTTPClientTransport(new URL(place))),
})[kind]();
