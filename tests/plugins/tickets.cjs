// A real GraphQL server. Ticket 1 is closed, 2 is open, and reading 3 fails.
const { buildSchema } = require("graphql");
const { createHandler } = require("graphql-http/lib/use/http");

const states = { 1: "CLOSED", 2: "OPEN" };
const schema = buildSchema(`
  type Ticket { state: String! }
  type Query { ticket(id: ID!): Ticket }
  type Mutation { close(id: ID!): Boolean }
`);
const rootValue = {
  ticket({ id }) {
    if (id === "3") throw new Error("The store is down.");
    return states[id] && { state: states[id] };
  },
  close: ({ id }) => Boolean((states[id] = "CLOSED")),
};
const server = require("node:http").createServer(createHandler({ schema, rootValue }));
server.listen(0, "127.0.0.1", () =>
  console.log(`Listening at http://127.0.0.1:${server.address().port}`),
);
