//! Other clients, who write to the same tables and channels while the action runs.

use super::schema::{CHANNELS, Schema, pick};
use crate::postgres::Db;
use attestor_pg_wire::Connection;
use fastrand::Rng;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

pub const FIRST_WRITER_KEY: u32 = 1_000_000;
pub const WRITER_PAYLOAD: &str = "theirs";
pub const MOST_WRITERS: usize = 2;

const PAUSE: Duration = Duration::from_millis(3);

pub struct Writers(Vec<Connection>);

impl Writers {
    pub fn connect(db: &Db) -> Self {
        let connect = |_| {
            let mut connection = db.connect();
            // Their writes must set off no trigger, which would reach beyond their keys.
            connection.execute("SET session_replication_role = replica").unwrap();
            connection
        };
        Self((0..MOST_WRITERS).map(connect).collect())
    }

    /// There is a writer for each seed.
    pub fn during<T>(&mut self, seeds: &[u64], schema: &Schema, action: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let mut stop_when_dropped = Vec::new();
            for (number, (connection, &seed)) in (1..).zip(self.0.iter_mut().zip(seeds)) {
                let (sender, stop) = mpsc::channel();
                stop_when_dropped.push(sender);
                let first_key = number * FIRST_WRITER_KEY;
                scope.spawn(move || {
                    write(connection, Rng::with_seed(seed), schema, first_key, &stop)
                });
            }
            action()
        })
    }
}

/// Each transaction keeps to one table, so that it cannot deadlock with the action.
fn write(
    connection: &mut Connection,
    mut rng: Rng,
    schema: &Schema,
    first_key: u32,
    stop: &Receiver<()>,
) {
    for key in first_key.. {
        let table = &rng.choice(&schema.tables).unwrap().name;
        let recent = format!("id BETWEEN {} AND {key}", first_key.max(key - 5));
        let more = match rng.u32(..3) {
            0 => format!("UPDATE {table} SET n = n + 1 WHERE {recent}"),
            1 => format!("DELETE FROM {table} WHERE {recent}"),
            _ => format!("NOTIFY {}, '{WRITER_PAYLOAD}'", pick(&mut rng, &CHANNELS)),
        };
        let written =
            connection.execute(&format!("BEGIN; INSERT INTO {table} (id) VALUES ({key}); {more}"));
        let goes_on = stop.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout);
        connection.execute(pick(&mut rng, &["COMMIT", "COMMIT", "ROLLBACK"])).unwrap();
        if let Err(error) = written {
            let was_dropped = error.to_string().contains("does not exist");
            assert!(was_dropped, "{error}");
        }
        if !goes_on {
            return;
        }
    }
}
