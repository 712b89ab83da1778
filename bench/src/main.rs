//! Measures each figure beside its baseline, and prints the ratio. Run it with `cargo xtask bench`.
//!
//! A missed target is printed, and is no error. A wrong verdict is one.
#![allow(clippy::print_stdout, reason = "the table is the output")]

mod batch;
mod checking;
mod guard;
mod http;
mod log;
mod measure;
mod packages;
mod peer;
mod postgres;
mod project;
mod rules;
mod scale;
mod sealing;
mod shell;

use anyhow::{Result, ensure};

type Group = fn() -> Result<()>;

const GROUPS: [(&str, Group); 12] = [
    ("sealing", sealing::run),
    ("checking", checking::run),
    ("batch", batch::run),
    ("rules", rules::run),
    ("packages", packages::run),
    ("l2", postgres::verdict),
    ("guard", guard::run),
    ("shell", shell::run),
    ("relay", postgres::relay),
    ("probes", postgres::probes),
    ("log", log::run),
    ("scale", scale::run),
];

fn main() -> Result<()> {
    let (asked, names) = (std::env::args().skip(1).collect::<Vec<_>>(), GROUPS.map(|it| it.0));
    ensure!(asked.iter().all(|it| names.contains(&it.as_str())), "the groups are {names:?}");
    println!(
        "| Work | Measured | Baseline | Measured | Ratio | Target |\n|---|---|---|---|---|---|"
    );
    GROUPS
        .iter()
        .filter(|(name, _)| asked.is_empty() || asked.iter().any(|it| it == name))
        .try_for_each(|(_, run)| run())
}
