// An application with a small pool. It tags its SQL with the action that a request names, if any.
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.env.DATABASE_URL, max: 2 });

const server = require("node:http").createServer(async (request, response) => {
  const [, verb, id] = request.url.split("/");
  const action = request.headers["x-action"];
  const tag = action ? `/*route='${verb}',attestor_action='${encodeURIComponent(action)}'*/` : "";
  const sql = {
    cancel: "UPDATE orders SET status = 'cancelled' WHERE id = $1",
    visit: "UPDATE visits SET n = n + 1 WHERE id = $1",
  }[verb];
  const { rowCount } = await pool.query(sql + tag, [id]);
  response.end(JSON.stringify({ rowCount }));
});
server.listen(0, "127.0.0.1", () => console.log(`Listening at http://127.0.0.1:${server.address().port}`));
