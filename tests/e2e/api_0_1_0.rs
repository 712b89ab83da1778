//! A program written against 0.1.0, which names all that its reference showed. It must compile unchanged.
#![allow(clippy::unwrap_used, reason = "a test")]

use attestor::http::{Failure, Method, Request, Response, Transport};
use attestor::{
    Account, Action, Amended, Attempt, Attestor, Checked, Class, Config, Difference, Effect, Error,
    ErrorKind, Gateway, Level, Log, Outcome, Reason, Record, Replayed, TableChanges, Trust,
    Verdict, VerifiedLog, verify_export,
};
use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;

const CONFIG: &str = r#"
targets.orders = { connector = "rest" }
targets.db = { connector = "postgres", url_env = "NO_SUCH_DATABASE" }
rules = [{ target = "orders", verb = "ship", with = { get = "/orders/1", expect = { status = "shipped" } } }]
"#;

struct Paid;

impl Transport for Paid {
    fn send(&self, request: &Request, _: Duration) -> Result<Response, Failure> {
        let Request { method: Method::Get, path: _, headers: _, body: _ } = request else {
            return Err(Failure { code: "denied".into(), message: String::new() });
        };
        Ok(Response { status: 200, headers: Vec::new(), body: r#"{"status": "paid"}"#.into() })
    }
}

fn is_data<T: Clone + Debug + Send + Sync + 'static>() {}
fn is_handle<T: Debug + Send + 'static>() {}

#[test]
fn it_compiles_and_runs() -> Result<(), Box<dyn std::error::Error>> {
    is_data::<(Action, Amended, Checked, Config, Error, ErrorKind, Record, Replayed, VerifiedLog)>(
    );
    is_data::<(Account, Class, Difference, Outcome, Reason, TableChanges, Trust<'static>)>();
    is_handle::<(Attempt, Attestor, Gateway, Log)>();

    let folder = tempfile::tempdir()?;
    let file = folder.path().join("attestor.toml");
    assert_eq!(Config::load(&file).unwrap_err().kind(), ErrorKind::Config);
    let config = Config::parse(CONFIG, &file)?.with_key_folder(folder.path().join("keys"));
    let config = config.with_variable("UNUSED", "value").with_transport("orders", Paid)?;
    let mut attestor = Attestor::open(config.clone())?;

    let ship = r#"{"id": "a", "verb": "ship", "target": "orders"}"#;
    let attempt: Attempt = attestor.begin(Action::parse(ship)?, Duration::from_secs(60))?;
    assert!(attempt.id() == "a" && attestor.renew(&attempt, Duration::from_secs(60))?);
    let checked = attestor.finish(attempt, r#"{"outcome": "success"}"#)?;
    assert_eq!(serde_json::to_value(&checked)?["verdict"], "MISMATCH");
    let Checked {
        id,
        deed,
        verdict,
        level,
        required,
        effect,
        summary: _,
        reasons: _,
        differences,
        observed: _,
        advice: _,
        pending: _,
        amends: _,
        outcome: _,
        verb: _,
        target: _,
        time: _,
        ..
    } = checked;
    assert_eq!((deed, verdict, level, required), (0, Verdict::Mismatch, Level::L1, Level::L1));
    assert_eq!((effect, differences.len()), (Effect::NoEffect, 1));

    let check: fn(&mut Attestor, Action) -> Result<Checked, Error> = Attestor::check;
    let unknown = r#"{"verb": "v", "target": "t", "report": {"outcome": "success"}}"#;
    assert_eq!(check(&mut attestor, Action::parse(unknown)?)?.verdict, Verdict::Unverifiable);
    assert_eq!(
        [&mut attestor].into_iter().map(Attestor::pending).next().transpose()?,
        Some(Vec::<String>::new())
    );
    let Amended { checked: _, sealed, pending, .. } = attestor.amend(&id)?;
    assert!(!sealed && !pending);

    let sql =
        Action::parse(r#"{"verb": "sql", "target": "db", "arguments": {"sql": "SELECT 1"}}"#)?;
    let tool = |gateway: &Gateway| {
        gateway.apply_to(&mut std::process::Command::new("true"));
        gateway.url()
    };
    assert_eq!(attestor.relay(sql.clone(), tool).unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(attestor.sql(sql, |_: &str| ()).unwrap_err().kind(), ErrorKind::Config);

    let (mut log, key, export) =
        (Log::open(&config)?, attestor.verifier_key(), folder.path().join("export"));
    let Record { checked: _, caveat: _, leaf, evidence, .. } = log.show(&id)?.remove(0);
    assert!(leaf.contains("MISMATCH") && evidence.is_some() && !log.prove(&id)?.is_empty());
    let Replayed { checked: _, divergence, pruned, other_core, guest_log: _, .. } =
        log.replay(&id)?.remove(0);
    assert_eq!((divergence, pruned, other_core), (None, false, None));
    log.replay_all(|replayed| assert_eq!(replayed.divergence, None))?;
    assert_eq!(log.export(&export)?.deeds, log.verify(Trust::any_signer())?.deeds);
    let checkpoint = std::fs::read_to_string(Path::new(&export).join("checkpoint"))?;
    let VerifiedLog { origin, deeds, signer_checked, .. } =
        verify_export(&export, Trust::key(&key).since(&checkpoint))?;
    assert!(key.starts_with(&origin) && deeds == 2 && signer_checked);
    Ok(())
}
