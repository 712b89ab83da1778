// Preloaded into Stripe's MCP server, which has no setting for its API's address.
// Sends api.stripe.com to STRIPE_LOOPBACK_URL, and refuses every other origin.
const http = require("node:http");
const https = require("node:https");

const { hostname, port } = new URL(process.env.STRIPE_LOOPBACK_URL);
if (hostname !== "127.0.0.1") throw new Error(`${hostname} is not loopback`);

const plainRequest = http.request;
const refuse = () => {
  throw new Error("this test allows no other origin");
};

http.request = http.get = https.get = refuse;
globalThis.fetch = async () => refuse();
https.request = ({ host, path, method, headers }) => {
  if (host !== "api.stripe.com") refuse();
  const request = plainRequest({ host: hostname, port, path, method, headers, agent: false });
  // Stripe's client sends the body only after a TLS handshake.
  request.once("socket", (socket) => socket.once("connect", () => socket.emit("secureConnect")));
  return request;
};
