//! Judges an action, and checks the log that holds its deed: `cargo run --example judge`.
#![allow(clippy::print_stdout, reason = "an example")]

use attestor::{Action, Attestor, Config, Log, Trust, Verdict};

const ACTION: &str = r#"{
    "id": "note-1", "verb": "add_note", "target": "notes", "arguments": {"text": "Call back."},
    "report": {"outcome": "success", "output": {"id": 1}, "outputSchema": {"required": ["id"]}}
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A real program has `Config::load`, and leaves the key in the user's own folder.
    let folder = tempfile::tempdir()?;
    let config = Config::parse("[targets.notes]", &folder.path().join("attestor.toml"))?
        .with_key_folder(folder.path().join("keys"));

    let mut attestor = Attestor::open(config.clone())?;
    let checked = attestor.check(Action::parse(ACTION)?)?;
    println!(
        "{} at {}, as deed {}: {}",
        checked.verdict, checked.level, checked.deed, checked.summary
    );
    assert_eq!(checked.verdict, Verdict::Verified);

    let log = Log::open(&config)?.verify(Trust::key(&attestor.verifier_key()))?;
    assert_eq!((log.deeds, log.signer_checked), (1, true));
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
