//! Hands libFuzzer the target that `ATTESTOR_FUZZ_TARGET` names. Run it with `cargo xtask fuzz`.
#![no_main]
#![allow(clippy::expect_used, reason = "the task that starts it names a target")]

use attestor_fuzz::{TARGETS, Target};
use std::sync::LazyLock;

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("ATTESTOR_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(it, _)| *it == name).expect("there is no such target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
