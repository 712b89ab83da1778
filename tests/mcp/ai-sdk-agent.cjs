// An AI SDK agent whose model calls one tool, and prints what it is shown of the result.
// Usage: ai-sdk-agent.cjs TOOL ARGUMENTS MEMBER COMMAND…, where MEMBER is all that the caller's own output schema has.
const { createMCPClient } = require("@ai-sdk/mcp");
const { Experimental_StdioMCPTransport } = require("@ai-sdk/mcp/mcp-stdio");
const { generateText, stepCountIs } = require("ai-6");
const { z } = require("zod");

const [toolName, input, member, command, ...args] = process.argv.slice(2);

const model = {
  specificationVersion: "v3",
  provider: "script",
  modelId: "script",
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const last = prompt.at(-1);
    const [unified, part] =
      last.role === "tool"
        ? ["stop", { type: "text", text: JSON.stringify(last.content[0].output) }]
        : ["tool-calls", { type: "tool-call", toolCallId: "1", toolName, input }];
    return { content: [part], finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  },
};

async function main() {
  const client = await createMCPClient({ transport: new Experimental_StdioMCPTransport({ command, args, env: process.env }) });
  const schemas = { [toolName]: { inputSchema: z.object({}).passthrough(), outputSchema: z.object({ [member]: z.any() }) } };
  const { text } = await generateText({ model, tools: await client.tools({ schemas }), prompt: "Go.", stopWhen: stepCountIs(2) });
  console.log(text);
  await client.close();
}

main().then(() => process.exit(0));
