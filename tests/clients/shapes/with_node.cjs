// Inserts into the table that it is given in each way that node-postgres can, and prints what came of each.
const { Client } = require("pg");

const table = process.argv[2];
const insert = `INSERT INTO ${table} VALUES ($1) RETURNING id`;

async function main() {
  const db = new Client({ connectionString: process.env.DATABASE_URL });
  await db.connect();
  let status;
  db.connection.on("readyForQuery", (message) => (status = message.status));
  const shapes = [
    () => db.query(`INSERT INTO ${table} VALUES (1)`),
    () => db.query(insert, [2]),
    () => db.query(`BEGIN; INSERT INTO ${table} VALUES (3); COMMIT; INSERT INTO ${table} VALUES (4) RETURNING id`),
    async () => [await db.query("BEGIN"), await db.query(insert, [5]), await db.query("COMMIT")],
    () => db.query({ text: `INSERT INTO ${table} SELECT generate_series(6, 9) RETURNING id`, rows: 10 }),
  ];
  for (const work of shapes) {
    const shown = (results) => JSON.stringify([results].flat().map((it) => [it.command, it.rowCount, it.rows]));
    const outcome = await work().then(shown, (error) => `${error.code} ${error.message} ${error.hint}`);
    const { rows } = await db.query(`SELECT count(*) FROM ${table}`);
    console.log(outcome, status === "I" ? "IDLE" : status, rows[0].count);
  }
  await db.end();
}

main();
