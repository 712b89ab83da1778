//! Prints the engine's events on standard error.

use crate::terminal::Terminal;
use std::fmt::Debug;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

struct Stderr(&'static str);

impl<S: Subscriber> Layer<S> for Stderr {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut text = self.0.to_owned();
        event.record(&mut |_: &Field, value: &dyn Debug| text += &format!("{value:?}"));
        let print =
            if *event.metadata().level() <= Level::WARN { Terminal::warn } else { Terminal::note };
        print(&mut Terminal::new(false), &text);
    }
}

/// Each line starts with `prefix`. `ATTESTOR_LOG` names the level.
pub fn start(prefix: &'static str) {
    let level = std::env::var("ATTESTOR_LOG").ok().and_then(|name| name.parse().ok());
    let own = Targets::new().with_target("attestor", level.unwrap_or(Level::WARN));
    let subscriber = tracing_subscriber::registry().with(Stderr(prefix)).with(own);
    tracing::subscriber::set_global_default(subscriber).ok();
}
