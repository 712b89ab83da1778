//! The notifications that Postgres really delivered, heard by a psql of our own.

use super::schema::CHANNELS;
use super::writers::WRITER_PAYLOAD;
use crate::postgres::Db;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

const FENCE: &str = "listener_fence";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notification {
    pub channel: String,
    pub payload: String,
}

pub struct Listener {
    psql: Child,
    output: BufReader<ChildStdout>,
}

impl Listener {
    pub fn start(db: &Db) -> Self {
        let mut command = db.project.program(db.programs.join("psql"));
        command.args(["-Xq", "-v", "ON_ERROR_STOP=1", &db.url()]).stderr(Stdio::inherit());
        let mut psql = command.spawn().unwrap();
        let mut listener = Self { output: BufReader::new(psql.stdout.take().unwrap()), psql };
        for channel in CHANNELS.into_iter().chain([FENCE]) {
            listener.send(&format!("LISTEN {channel}"));
        }
        listener.drain();
        listener
    }

    /// All since the last call, sorted, but for the concurrent writers'.
    pub fn drain(&mut self) -> Vec<Notification> {
        // They come in commit order, so none is left once this one is here.
        self.send(&format!("NOTIFY {FENCE}, 'now'"));
        let mut heard: Vec<_> = std::iter::repeat_with(|| self.receive())
            .take_while(|it| it.channel != FENCE)
            .filter(|it| it.payload != WRITER_PAYLOAD)
            .collect();
        heard.sort();
        heard
    }

    fn send(&mut self, statement: &str) {
        writeln!(self.psql.stdin.as_ref().unwrap(), "{statement};").unwrap();
    }

    fn receive(&mut self) -> Notification {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let [_, channel, _, payload, _] = line.split('"').collect::<Vec<_>>()[..] else {
            panic!("psql printed no notification: {line:?}");
        };
        Notification { channel: channel.to_owned(), payload: payload.to_owned() }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        drop(self.psql.stdin.take());
        self.psql.wait().ok();
    }
}
