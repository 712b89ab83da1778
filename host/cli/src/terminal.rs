//! All output goes through here, so that no text from a tool or a target can act on the terminal.

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;
use std::fmt::Write as _;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const UNSURE: Style = AnsiColor::Yellow.on_default();

/// Work that ends sooner than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

pub struct Terminal {
    pub wants_json: bool,
    out: Box<dyn Write>,
    /// Why output stopped. The work goes on, so that no action is dropped.
    stopped: Option<io::Error>,
    bar: Option<ProgressBar>,
    started: Instant,
}

impl Terminal {
    pub fn new(wants_json: bool) -> Self {
        Self {
            wants_json,
            out: Box::new(AutoStream::auto(io::stdout())),
            stopped: None,
            bar: None,
            started: Instant::now(),
        }
    }

    /// Leaves standard output to another program from now on.
    pub fn use_standard_error(&mut self) {
        self.out = Box::new(AutoStream::auto(io::stderr()));
    }

    pub fn line(&mut self, parts: &[(Style, &str)]) {
        self.write(&styled(parts));
    }

    pub fn say(&mut self, text: &str) {
        self.line(&[(PLAIN, text)]);
    }

    /// Prints a text of several lines that others will parse.
    pub fn document(&mut self, text: &str) {
        text.lines().for_each(|line| self.say(line));
    }

    pub fn json(&mut self, value: &impl Serialize) {
        match serde_json::to_string(value) {
            // What JSON leaves unescaped can only be inside a string, where an escape means the same.
            Ok(json) => self.write(&(escaped(&json) + "\n")),
            Err(error) => self.stopped = Some(error.into()),
        }
    }

    pub fn complain(&mut self, message: &str) {
        self.aside((BAD.bold(), "error"), message);
    }

    pub fn warn(&mut self, message: &str) {
        self.aside((UNSURE.bold(), "warning"), message);
    }

    /// On what is going on.
    pub fn note(&mut self, message: &str) {
        self.aside((DIM, "note"), message);
    }

    /// Lines to copy, under a complaint.
    pub fn quote(&mut self, lines: &str) {
        let text: String = lines.lines().map(|line| styled(&[(PLAIN, line)])).collect();
        AutoStream::auto(io::stderr()).write_all(format!("\n{text}").as_bytes()).ok();
    }

    fn aside(&mut self, label: (Style, &str), message: &str) {
        let line = styled(&[label, (PLAIN, ": "), (PLAIN, message)]);
        // With standard error gone too, there is nowhere left to say it.
        self.without_bar(|_| AutoStream::auto(io::stderr()).write_all(line.as_bytes())).ok();
    }

    /// False once nobody is reading.
    pub fn is_open(&self) -> bool {
        self.stopped.is_none()
    }

    /// Shows how far long work has come, on standard error if that is a terminal.
    pub fn progress(&mut self, done: u64, total: Option<u64>) {
        if self.started.elapsed() < BAR_DELAY {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let template = if total.is_some() {
                "{bar:40} {percent}% · {eta} left"
            } else {
                "{spinner} {human_pos} done"
            };
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::with_draw_target(total, ProgressDrawTarget::stderr()).with_style(style)
        });
        bar.set_position(done);
    }

    /// A reader that stopped reading is no error. A full disk is.
    pub fn finish(&mut self) -> io::Result<()> {
        self.end_progress();
        let flushed = self.stopped.take().map_or_else(|| self.out.flush(), Err);
        match flushed {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(io::Error::other(format!("the output could not be written: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn end_progress(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn write(&mut self, text: &str) {
        if self.is_open() {
            self.stopped = self.without_bar(|out| out.write_all(text.as_bytes())).err();
        }
    }

    fn without_bar<T>(&mut self, write: impl FnOnce(&mut dyn Write) -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(|| write(&mut self.out)),
            None => write(&mut self.out),
        }
    }
}

fn styled(parts: &[(Style, &str)]) -> String {
    parts
        .iter()
        .map(|(style, text)| format!("{style}{}{style:#}", escaped(text)))
        .chain(["\n".to_owned()])
        .collect()
}

/// Spells out whatever could move the cursor, start a line or reorder the text around it.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            write!(safe, "\\u{:04x}", u32::from(character)).ok();
        } else {
            safe.push(character);
        }
    }
    safe
}
