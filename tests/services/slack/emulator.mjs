// Runs `emulate`'s Slack, and an HTTPS proxy that answers for Slack's hosts with it and refuses all others.
// Prints the two addresses, and stops when its input ends.
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { pathToFileURL } from "node:url";

const { createEmulator } = await import(pathToFileURL(`${process.argv[2]}/emulate/dist/api.js`));
const emulator = await createEmulator({ service: "slack", hostname: "127.0.0.1", port: 0 });
const { port } = new URL(emulator.url);

const slack = https.createServer({ cert: process.env.CERT, key: process.env.KEY }, async (request, response) => {
  const body = Buffer.concat(await request.toArray());
  // korotovsky's server will not start without this unpublished method, which the emulator lacks.
  if (request.url.startsWith("/api/client.userBoot")) {
    return response.writeHead(200, { "content-type": "application/json" }).end('{"ok":true}');
  }
  // The emulator takes a token only in a header, and Slack also in the form.
  const headers = { authorization: "Bearer xoxb-writer", ...request.headers };
  const options = { host: "127.0.0.1", port, method: request.method, path: request.url, headers };
  http.request(options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))).end(body);
});

const proxy = http.createServer((_, response) => response.writeHead(403).end());
proxy.on("connect", (request, socket) => {
  socket.on("error", () => {});
  if (!["slack.com:443", "emulate.slack.com:443"].includes(request.url)) {
    return socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  }
  socket.write("HTTP/1.1 200 OK\r\n\r\n");
  slack.emit("connection", socket);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

console.log(`http://127.0.0.1:${port} http://127.0.0.1:${proxy.address().port}`);
process.stdin.on("end", () => process.exit()).resume();
