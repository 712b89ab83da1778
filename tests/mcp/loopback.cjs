// Preloaded: whatever port a server asks for, it gets a free one on loopback, and prints that.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (...args) {
  this.once("listening", () => console.log(`port ${this.address().port}`));
  return listen.call(this, 0, "127.0.0.1", args.find((it) => typeof it === "function"));
};
