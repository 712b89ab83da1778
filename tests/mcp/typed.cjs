// A server on the official SDK whose one tool answers with a closed object that holds no prose. It writes nothing.
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { z } = require("zod");

const server = new McpServer({ name: "typed", version: "1" });
server.registerTool(
  "update_order",
  { inputSchema: { id: z.number(), status: z.string() }, outputSchema: { id: z.number() } },
  ({ id }) => ({ content: [{ type: "text", text: JSON.stringify({ id }) }], structuredContent: { id } }),
);
server.connect(new StdioServerTransport());
