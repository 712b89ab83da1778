// Runs `emulate`'s GitHub with the repository admin/shop, whose branch `fix` is one commit ahead.
// Prints its address, and stops when its input ends.
import { once } from "node:events";
import { createServer } from "node:net";
import { pathToFileURL } from "node:url";

const { createEmulator } = await import(pathToFileURL(`${process.argv[2]}/emulate/dist/api.js`));

// The emulator writes its port into its replies, so it cannot be given 0.
const probe = createServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const { port } = probe.address();
await once(probe.close(), "close");
const url = `http://127.0.0.1:${port}`;
await createEmulator({ service: "github", hostname: "127.0.0.1", port, baseUrl: url });

async function send(method, path, body) {
  const headers = { authorization: "Bearer test_token_admin", "content-type": "application/json" };
  const reply = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`${method} ${path}: ${await reply.text()}`);
  return reply.json();
}

const repo = "/repos/admin/shop";
await send("POST", "/user/repos", { name: "shop", auto_init: true });
const { object } = await send("GET", `${repo}/git/ref/heads/main`);
await send("POST", `${repo}/git/refs`, { ref: "refs/heads/fix", sha: object.sha });
await send("PUT", `${repo}/contents/fix.txt`, { branch: "fix", message: "Fix", content: btoa("fix") });

console.log(url);
process.stdin.on("end", () => process.exit()).resume();
