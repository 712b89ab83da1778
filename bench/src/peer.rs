//! obsigna, a peer that signs every record.

use crate::measure::output;
use crate::project::scratch_folder;
use anyhow::{Context, Result};
use std::process::Command;
use std::time::Duration;

/// Per record.
pub struct Peer {
    pub sign_and_store: Duration,
    pub verify: Duration,
}

pub fn measure() -> Result<Peer> {
    let python = std::env::var_os("ATTESTOR_BENCH_PYTHON").context("run `cargo xtask bench`")?;
    let (folder, mut python) = (scratch_folder()?, Command::new(python));
    python.args(["-c", include_str!("../peer.py")]).arg(folder.path().join("receipts.db"));
    let printed = output(&mut python)?;
    let (first, second) = printed.trim().split_once(' ').context("the peer printed no times")?;
    let seconds = |text: &str| text.parse().map(Duration::from_secs_f64);
    Ok(Peer { sign_and_store: seconds(first)?, verify: seconds(second)? })
}
