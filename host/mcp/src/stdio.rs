//! A server that is a child process, with one message on each line.

use crate::Conversation;
use crate::answer::Secret;
use attestor_common::lock;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const SCOPE: &str = "stdio";
const TICK: Duration = Duration::from_millis(20);

/// Something that the server started may keep its output open after it has gone.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

struct Link {
    conversation: Conversation,
    /// Held while a call is being opened. True once the server has gone, after which none is.
    is_over: Mutex<bool>,
    /// The threads that each hold a result back.
    holding: Mutex<Vec<JoinHandle<()>>>,
}

/// Runs `server` between this process's standard input and output, and returns once it has ended and
/// every call is sealed. Its standard error is this process's own.
pub fn serve_stdio(conversation: Conversation, server: &mut Command) -> io::Result<ExitStatus> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (requests, replies) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let link =
        Arc::new(Link { conversation, is_over: Mutex::default(), holding: Mutex::default() });
    let (for_requests, for_replies) = (Arc::clone(&link), Arc::clone(&link));
    thread::spawn(move || for_requests.carry_requests(requests));
    let replying = thread::spawn(move || for_replies.carry_replies(replies));

    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        for signal in signals.pending().filter_map(Signal::from_named_raw) {
            kill_process(Pid::from_child(&child), signal).ok();
        }
        link.conversation.give_up_expired();
        thread::sleep(TICK);
    };
    let ended = Instant::now();
    while !replying.is_finished() && ended.elapsed() < OUTPUT_GRACE {
        thread::sleep(TICK / 10);
    }
    *lock(&link.is_over) = true;
    link.conversation.end("The server ended before it answered.");
    std::mem::take(&mut *lock(&link.holding)).into_iter().for_each(|it| drop(it.join()));
    // Waits for a line that is half written.
    io::stdout().lock().flush().ok();
    Ok(status)
}

impl Link {
    /// Messages keep their order, so a cancellation never overtakes its call.
    fn carry_requests(&self, mut server: ChildStdin) {
        for line in lines(io::stdin().lock()) {
            let is_over = lock(&self.is_over);
            if *is_over {
                return;
            }
            let received = self.conversation.on_client_message(SCOPE, &line, &Secret::default());
            drop(is_over);
            match received {
                Ok(_) => drop(server.write_all(&line)),
                Err(refusal) => tell_client((refusal + "\n").as_bytes()),
            }
        }
    }

    /// It reads on even if the client has left, since the answers still tell what was done.
    fn carry_replies(&self, server: ChildStdout) {
        for line in lines(BufReader::new(server)) {
            let Some(held) = self.conversation.on_server_message(SCOPE, &line) else {
                tell_client(&line);
                continue;
            };
            let waits = !held.results.is_empty();
            let pass_on = move || {
                tell_client(&held.release().map_or(line, |changed| (changed + "\n").into()))
            };
            // Only a result that waits for its verdict may lose its place in the order.
            if !waits {
                pass_on();
                continue;
            }
            let mut holding = lock(&self.holding);
            holding.retain(|it| !it.is_finished());
            holding.push(thread::spawn(pass_on));
        }
    }
}

/// Each with its line break, if it has one.
pub(crate) fn lines(mut source: impl BufRead) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        source.read_until(b'\n', &mut line).ok();
        (!line.is_empty()).then_some(line)
    })
}

pub(crate) fn tell_client(bytes: &[u8]) {
    let mut client = io::stdout().lock();
    client.write_all(bytes).and_then(|()| client.flush()).ok();
}
