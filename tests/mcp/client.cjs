// The official client against server-everything. Usage: client.cjs (stdio COMMAND… | http URL | sse URL)
const sdk = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const { Client } = sdk("client/index");
const types = sdk("types");

const [kind, place, ...args] = process.argv.slice(2);
const transports = {
  stdio: () => new (sdk("client/stdio").StdioClientTransport)({ command: place, args, env: process.env }),
  http: () => new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(place)),
  sse: () => new (sdk("client/sse").SSEClientTransport)(new URL(place)),
};

async function main() {
  const client = new Client({ name: "official", version: "1" }, { capabilities: { sampling: {}, tasks: {} } });
  client.setRequestHandler(types.CreateMessageRequestSchema, () => ({ model: "none", role: "assistant", content: { type: "text", text: "sampled" } }));
  await client.connect(transports[kind]());
  const seen = { tools: (await client.listTools()).tools.length, progress: [] };
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  const research = async () => {
    const stream = client.experimental.tasks.callToolStream({ name: "simulate-research-query", arguments: { topic: "owls" } }, types.CallToolResultSchema, { task: {} });
    for await (const step of stream) {
      if (step.type === "error") throw step.error;
      if (step.type === "result") return { content: step.result.content, _meta: { attestor: step.result._meta?.attestor } };
    }
  };
  const onprogress = ({ progress }) => progress === 1 && seen.progress.push(progress);
  seen.results = await Promise.all([
    call("echo", { message: "é\n\"ok\"" }),
    call("get-structured-content", { location: "Chicago" }),
    call("trigger-long-running-operation", { duration: 0.4, steps: 2 }, { onprogress }),
    call("trigger-sampling-request", { prompt: "hello" }),
    research(),
  ]);
  console.log(JSON.stringify(seen));
  await client.close();
}

main().then(() => process.exit(0));
