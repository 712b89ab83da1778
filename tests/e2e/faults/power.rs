//! Each write and sync of an append goes wrong in turn, and then all that was not synced is lost.

use super::{NOTES, note, preloaded};
use crate::support::{Output, Project};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

const IDS: [&str; 2] = ["first", "second"];

fn files(project: &Project) -> Vec<PathBuf> {
    let folders = [project.path(".attestor"), project.key_folder()];
    let entries = folders.iter().flat_map(fs::read_dir).flatten();
    entries
        .map(|it| it.unwrap().path())
        .filter(|it| it.extension() != Some("synced".as_ref()))
        .collect()
}

fn synced(file: &Path) -> PathBuf {
    file.with_added_extension("synced")
}

/// Returns the answers that came, or `None` if there were not so many steps.
fn append(project: &Project, shim: &Path, step: u32, modes: &[&str]) -> Option<Vec<String>> {
    files(project).iter().for_each(|file| _ = fs::copy(file, synced(file)).unwrap());
    let mut command = project.command("check - --json");
    command.env("LD_PRELOAD", shim).env("POWER_ROOT", project.path("..").canonicalize().unwrap());
    command.env("POWER_STEP", step.to_string()).envs(modes.iter().map(|mode| (mode, "1")));
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    // One at a time, so that each has a commit of its own.
    let ask = |id: &&str| writeln!(input, "{}", note(id)).ok().and_then(|()| lines.next()?.ok());
    let answers = Vec::from_iter(IDS.iter().map_while(ask));
    drop(input);
    let ended = Output::from(child.wait_with_output().unwrap());
    assert!(answers.len() == IDS.len() || ended.status != 0, "{ended:?}");
    for file in files(project) {
        fs::write(&file, fs::read(synced(&file)).unwrap_or_default()).unwrap();
    }
    ended.stderr.contains("the step came").then_some(answers)
}

/// Returns how many steps there were, and after how many of them something had been answered.
fn at_each_step(project: impl Fn() -> Project, modes: &[&str]) -> (u32, u32) {
    let (tools, mut answered) = (Project::empty(), 0);
    let shim = preloaded(&tools, "power");
    for step in 1.. {
        let project = project();
        let Some(answers) = append(&project, &shim, step, modes) else {
            return (step - 1, answered);
        };
        answered += u32::from(!answers.is_empty());
        // A deed that was lost would be sealed anew, at another time.
        let again = project.check_all(&IDS.map(note));
        let again = Vec::from_iter(again.expect(0, "").stdout.lines());
        assert_eq!(answers, again[..answers.len()], "step {step} of {modes:?}");
        project.run("log verify").expect(0, "");
    }
    unreachable!()
}

fn with_a_deed() -> Project {
    let project = Project::new(NOTES);
    project.check(&note("earlier"));
    project
}

#[test]
#[expect(clippy::print_stdout, reason = "the figures of the run")]
fn no_acknowledged_deed_is_lost_when_a_write_or_a_sync_fails() {
    let (steps, answered) = at_each_step(with_a_deed, &["POWER_WRITES"]);
    println!("{steps} writes and syncs");
    assert!(steps > 20 && (1..steps).contains(&answered), "{steps} {answered}");
}

/// A cut between two syncs leaves what one at the second does.
#[test]
fn no_acknowledged_deed_is_lost_when_the_power_goes_even_in_a_new_ledger() {
    for modes in [["POWER_CUT"].as_slice(), &[]] {
        let (steps, answered) = at_each_step(|| Project::new(NOTES), modes);
        assert!((1..steps).contains(&answered), "{steps} {answered}");
    }
}
