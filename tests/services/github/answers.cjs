// Stands in for github-mcp-server: answers each tool call with the next result in its argument.
const results = JSON.parse(process.argv[2]);

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const answer = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "answers", version: "1" },
    }),
    "tools/list": () => ({ tools: [] }),
    "tools/call": () => results.shift(),
  }[method];
  if (answer) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: answer() }));
});
