// Prints what node-postgres sees. It must be the same through the relay as without it.
const { Client, Query } = require("pg");

async function connect() {
  const client = new Client({ connectionString: process.env.DATABASE_URL });
  await client.connect();
  return client;
}

async function attempt(work) {
  try {
    const results = [await work].flat();
    console.log(JSON.stringify(results.map((it) => [it.command, it.rowCount, it.rows])));
  } catch (error) {
    console.log(error.code, error.message, error.position);
  }
}

// COPY by the extended protocol, where the Sync behind the Execute comes before the data.
function copyIn(db, data) {
  return new Promise((resolve, reject) => {
    const config = { text: "COPY t (id, name) FROM STDIN", queryMode: "extended" };
    const query = new Query(config, (error, result) => (error ? reject(error) : resolve(result)));
    query.handleCopyInResponse = (connection) => {
      connection.sendCopyFromChunk(Buffer.from(data));
      connection.endCopyFrom();
      connection.sync();
    };
    db.query(query);
  });
}

async function main() {
  const [db, other] = [await connect(), await connect()];
  const insert = { name: "insert", text: "INSERT INTO t (id, name, at, amount) VALUES ($1, $2, $3, $4) RETURNING *" };
  for (const id of [1, 2, 1, 3]) {
    await attempt(db.query(insert, [id, "né", new Date(0), 2.5]));
  }
  await attempt(db.query("UPDATE t SET name = 'a' WHERE id = 1; SELECT name FROM t ORDER BY id"));
  await attempt(db.query("DELETE FROM t; SELECT nope"));
  await attempt(db.query("INSERT INTO t (id, parent) VALUES ($1, 99)", [4]));
  await attempt(db.query({ text: "INSERT INTO t (id) VALUES (10), (11), (12) RETURNING id", rows: 2 }));
  await attempt(db.query(""));
  await attempt(copyIn(db, "20\ta\n21\tb\n"));
  await attempt(copyIn(db, "x\ta\n"));

  const sleeping = attempt(db.query("SELECT pg_sleep($1)", [60]));
  while (!(await other.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).rowCount);
  new Client({ connectionString: process.env.DATABASE_URL }).cancel(db, db._activeQuery ?? db.activeQuery);
  await sleeping;
  await attempt(other.query("DELETE FROM t WHERE id = $1", [2]));
  await Promise.all([db.end(), other.end()]);
}

main();
