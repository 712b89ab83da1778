use crate::tree::{Frontier, inclusion_proof};
use crate::{After, Entry, Error, KeySource, Ledger, Signer, Touch};
use tempfile::TempDir;

fn key(byte: &str) -> KeySource {
    KeySource::Given(byte.repeat(32))
}

fn fresh() -> (TempDir, Ledger, Signer) {
    let folder = TempDir::new().unwrap();
    let (ledger, signer) = Ledger::open_to_append(folder.path(), &key("01")).unwrap();
    (folder, ledger, signer)
}

fn push(
    ledger: &mut Ledger,
    signer: &Signer,
    id: &str,
    touch: Option<&Touch>,
) -> Result<(), Error> {
    ledger.append(signer, |writer| {
        writer.push(&Entry { action_id: id, leaf: id, evidence: "{}", touch })
    })
}

fn tamper(folder: &TempDir, statement: &str) {
    rusqlite::Connection::open(folder.path().join("ledger.sqlite"))
        .unwrap()
        .execute_batch(statement)
        .unwrap();
}

#[test]
fn another_library_accepts_every_proof_in_every_small_tree() {
    let (_folder, mut ledger, signer) = fresh();
    for size in 1..=70 {
        push(&mut ledger, &signer, &(size - 1).to_string(), None).unwrap();
        let check = |view: &crate::View| {
            let root = tlog_tiles::Hash(Frontier::load(view, size)?.root());
            for index in 0..size {
                let proof =
                    inclusion_proof(view, index, size)?.into_iter().map(tlog_tiles::Hash).collect();
                let leaf = tlog_tiles::record_hash(index.to_string().as_bytes());
                tlog_tiles::check_record(&proof, size, root, index, leaf).unwrap();
            }
            Ok::<_, Error>(())
        };
        ledger.read(check).unwrap();
    }
}

#[test]
fn an_append_that_fails_leaves_nothing() {
    let (_folder, mut ledger, signer) = fresh();
    let result: Result<(), _> = ledger.append(&signer, |writer| {
        writer.push(&Entry { action_id: "a", leaf: "a", evidence: "{}", touch: None })?;
        Err(Error::KeyMalformed)
    });
    assert!(result.is_err());
    assert_eq!(ledger.read(|view| view.size()).unwrap(), 0);
}

#[test]
fn an_altered_tree_is_never_signed_again() {
    for statement in
        ["UPDATE deeds SET subtrees = zeroblob(64)", "DELETE FROM deeds WHERE position = 1"]
    {
        let (folder, mut ledger, signer) = fresh();
        push(&mut ledger, &signer, "a", None).unwrap();
        push(&mut ledger, &signer, "b", None).unwrap();
        tamper(&folder, statement);
        assert!(
            matches!(push(&mut ledger, &signer, "c", None), Err(Error::Damaged(_))),
            "{statement}"
        );
    }
}

#[test]
fn another_signer_and_a_newer_format_are_refused() {
    let (folder, ..) = fresh();
    assert!(matches!(Ledger::open_to_append(folder.path(), &key("02")), Err(Error::WrongKey(_))));
    tamper(&folder, "PRAGMA user_version = 2");
    assert!(matches!(Ledger::open(folder.path()), Err(Error::NewerFormat { found: 2, known: 1 })));
}

#[test]
fn a_later_action_is_found_by_its_time_or_else_by_its_place() {
    for (dated, intent, at, deed, later) in [
        (true, "other", Some(99), None, true),
        (true, "same", Some(99), None, false),
        (true, "other", Some(100), None, false),
        (true, "other", None, None, false),
        (true, "other", None, Some(0), true),
        (true, "other", Some(100), Some(0), true),
        (true, "other", Some(101), Some(0), false),
        (false, "other", Some(101), Some(0), true),
        (false, "other", None, Some(1), false),
    ] {
        let (_folder, mut ledger, signer) = fresh();
        push(&mut ledger, &signer, "first", None).unwrap();
        let touch = Touch { record: "r".to_owned(), intent: intent.to_owned(), at: 100, dated };
        push(&mut ledger, &signer, "second", Some(&touch)).unwrap();
        let found = ledger
            .read(|view| view.later_action("r", "same", &After { at, deed, now: 200 }))
            .unwrap();
        assert_eq!(found.as_deref(), later.then_some("second"), "{dated} {intent} {at:?} {deed:?}");
    }
}
