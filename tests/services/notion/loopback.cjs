// Lets the server connect to the stand-in at BASE_URL, and to nothing else.
const net = require("node:net");

const standIn = new URL(process.env.BASE_URL);
const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...given) {
  const { host, port } = given.flat()[0];
  if (host !== standIn.hostname || String(port) !== standIn.port) {
    throw new Error(`refused to connect to ${host}:${port}`);
  }
  return connect.apply(this, given);
};
