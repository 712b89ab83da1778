//! Each test runs on SQLite, and on every version of Postgres.

use crate::tree::{Frontier, consistency_proof, inclusion_proof};
use crate::{Entry, Error, Filter, KeySource, Ledger, Listing, Place, Shared, Signer, Touch};
use attestor_pg_wire::{Address, Cluster};
use std::cell::Cell;
use tempfile::TempDir;
use tlog_tiles::Hash;

fn key(byte: &str) -> KeySource {
    KeySource::Text(byte.repeat(32))
}

/// `test` gets a maker of empty ledgers.
fn on_each_store(test: impl Fn(&dyn Fn() -> (Place, Ledger, Signer))) {
    let servers =
        std::env::var_os("ATTESTOR_TEST_POSTGRES").expect("run the tests with `cargo xtask test`");
    let clusters = std::env::split_paths(&servers).map(|it| Some(Cluster::start(&it, "").unwrap()));
    for cluster in [None].into_iter().chain(clusters) {
        let (folder, made) = (TempDir::new().unwrap(), Cell::new(0));
        test(&|| {
            let name = format!("Ledger \"{}\"", made.replace(made.get() + 1));
            let shared = cluster.as_ref().map(|it| Shared {
                address: Address::parse(&it.url("postgres")).unwrap(),
                schema: name.clone(),
            });
            let place = Place { folder: folder.path().join(name), shared };
            assert!(Ledger::open(&place).unwrap().is_none());
            let (ledger, signer) = Ledger::open_to_append(&place, &key("01")).unwrap();
            (place, ledger, signer)
        });
    }
}

fn entry(id: &str) -> Entry<'_> {
    Entry { action_id: id, leaf: id, evidence: "{}", touch: None, listing: Listing::default() }
}

fn push(ledger: &mut Ledger, signer: &Signer, entry: Entry) -> Result<(), Error> {
    ledger.append(|_| Ok(signer), |writer| writer.push(&entry))
}

fn tamper(ledger: &Ledger, statement: &str) {
    let transaction = ledger.0.begin_writing().unwrap();
    ledger.0.run(statement).unwrap();
    transaction.commit().unwrap();
}

#[test]
fn another_library_accepts_every_proof_in_every_small_tree() {
    on_each_store(|fresh| {
        let (_, mut ledger, signer) = fresh();
        let mut roots = Vec::new();
        for size in 1..=35 {
            push(&mut ledger, &signer, entry(&(size - 1).to_string())).unwrap();
            let check = |view: &crate::View| {
                let root = *roots.push_mut(Hash(Frontier::load(view, size)?.root()));
                for index in 0..size {
                    let proof = inclusion_proof(view, index, size)?.into_iter().map(Hash).collect();
                    let leaf = tlog_tiles::record_hash(index.to_string().as_bytes());
                    tlog_tiles::check_record(&proof, size, root, index, leaf).unwrap();
                    let proof =
                        consistency_proof(view, index + 1, size)?.into_iter().map(Hash).collect();
                    tlog_tiles::check_tree(&proof, size, root, index + 1, roots[index as usize])
                        .unwrap();
                }
                Ok::<_, Error>(())
            };
            ledger.read(check).unwrap();
        }
    });
}

#[test]
fn another_library_accepts_proofs_that_cross_the_bands_of_tall_subtrees() {
    const SIZE: u64 = 1100;
    on_each_store(|fresh| {
        let (_, mut ledger, signer) = fresh();
        ledger
            .append(
                |_| Ok(&signer),
                |writer| (0..SIZE).try_for_each(|it| writer.push_event(&it.to_string())),
            )
            .unwrap();
        let check = |view: &crate::View| {
            let root = Hash(Frontier::load(view, SIZE)?.root());
            for index in (0..SIZE).step_by(13) {
                let proof = view.audit_path(index)?.into_iter().map(Hash).collect();
                let leaf = tlog_tiles::record_hash(index.to_string().as_bytes());
                tlog_tiles::check_record(&proof, SIZE, root, index, leaf).unwrap();
            }
            Ok::<_, Error>(())
        };
        ledger.read(check).unwrap();
    });
}

#[test]
fn an_append_that_fails_leaves_nothing() {
    on_each_store(|fresh| {
        let (_, mut ledger, signer) = fresh();
        let result: Result<(), _> = ledger.append(
            |_| Ok(&signer),
            |writer| writer.push(&entry("a")).and(Err(Error::KeyMalformed)),
        );
        assert!(result.is_err());
        assert_eq!(ledger.read(|view| view.size()).unwrap(), 0);
    });
}

#[test]
fn an_altered_tree_is_never_signed_again() {
    on_each_store(|fresh| {
        for statement in [
            "UPDATE deeds SET subtrees = (SELECT subtrees FROM deeds WHERE position = 0)",
            "DELETE FROM deeds WHERE position = 1",
        ] {
            let (_, mut ledger, signer) = fresh();
            ["a", "b"].into_iter().for_each(|id| push(&mut ledger, &signer, entry(id)).unwrap());
            tamper(&ledger, statement);
            assert!(
                matches!(push(&mut ledger, &signer, entry("c")), Err(Error::Damaged(_))),
                "{statement}"
            );
        }
    });
}

#[test]
fn another_signer_and_a_newer_format_are_refused() {
    on_each_store(|fresh| {
        let (place, ledger, _) = fresh();
        assert!(matches!(Ledger::open_to_append(&place, &key("02")), Err(Error::WrongKey(_))));
        tamper(
            &ledger,
            if place.shared.is_some() {
                "UPDATE attestor_format SET version = 3"
            } else {
                "PRAGMA user_version = 3"
            },
        );
        assert!(matches!(Ledger::open(&place), Err(Error::NewerFormat { found: 3, known: 2 })));
    });
}

#[test]
fn writers_at_once_leave_no_hole_and_a_reader_keeps_its_snapshot() {
    on_each_store(|fresh| {
        let (place, mut ledger, signer) = fresh();
        let write = || {
            let mut own = Ledger::open(&place).unwrap().unwrap();
            (0..70).for_each(|_| {
                own.append(
                    |_| Ok(&signer),
                    |writer| writer.push(&entry(&writer.next_index().to_string())),
                )
                .unwrap()
            });
        };
        let read = |view: &crate::View| {
            let before = view.size()?;
            std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(write))));
            Ok::<_, Error>((before, view.size()?))
        };
        assert_eq!(ledger.read(read).unwrap(), (0, 0));
        let mut leaves = Vec::new();
        ledger
            .read(|view| {
                view.each_leaf(|leaf| Ok::<_, Error>(!leaves.push_mut(leaf.to_owned()).is_empty()))
            })
            .unwrap();
        assert_eq!(leaves, (0..280).map(|it| it.to_string()).collect::<Vec<_>>());
    });
}

#[test]
fn what_is_kept_beside_the_deeds() {
    on_each_store(|fresh| {
        let (_, mut ledger, signer) = fresh();
        let wasm: Vec<u8> = (0..=255).cycle().take(17 << 20).collect();
        let write = |writer: &mut crate::Writer| {
            for (id, time, verdict) in [
                ("a", "01:1", "bad"),
                ("é?'", "01:2", "good"),
                ("c", "02:1", "good"),
                ("a", "02:2", "good"),
            ] {
                writer.push(&Entry {
                    listing: Listing { time, verdict, actor: Some(id), ..Listing::default() },
                    ..entry(id)
                })?;
            }
            assert_eq!(writer.latest(&Filter::default(), u64::MAX, 9)?, [3, 2, 1]);
            assert_eq!(
                writer.latest(
                    &Filter {
                        since: Some("01:2".into()),
                        actor: Some("é?'".into()),
                        ..Filter::default()
                    },
                    3,
                    9
                )?,
                [1]
            );
            assert_eq!(
                writer.tally(&Filter::default(), 2, 9)?,
                [("02".into(), "good".into(), 2), ("01".into(), "good".into(), 1)]
            );

            [("a", 9), ("c", 5), ("a", 7)]
                .into_iter()
                .try_for_each(|(id, at)| writer.set_pending(id, Some(at)))?;
            [3, 4].into_iter().try_for_each(|lsn| writer.hold("c", "slot", lsn))?;
            assert_eq!(
                (writer.pending(7)?, writer.held_from("slot")?),
                (vec!["c".into(), "a".into()], Some(4))
            );
            writer.set_pending("c", None)?;
            assert_eq!((writer.held_from("slot")?, writer.erase_evidence("02:2")?), (None, 2));

            assert_eq!(
                [
                    writer.begin_attempt("a", "", 1, None)?,
                    writer.begin_attempt("d", "", 1, None)?,
                    writer.begin_attempt("d", "", 1, None)?
                ],
                [false, true, false]
            );
            assert_eq!(
                (
                    writer.lapsed_attempts(2)?.len(),
                    writer.renew_attempt("d", 2)?,
                    writer.lapsed_attempts(2)?.len()
                ),
                (1, true, 0)
            );
            writer.keep_component("digest", &wasm)
        };
        ledger.append(|_| Ok(&signer), write).unwrap();
        assert!(ledger.read(|view| view.component("digest")).unwrap() == Some(wasm));
    });
}

fn records(names: &str) -> std::collections::BTreeSet<String> {
    names.split(' ').map(str::to_owned).collect()
}

#[test]
fn an_attempt_is_an_open_toucher_until_it_has_a_deed() {
    on_each_store(|fresh| {
        let (_, mut ledger, signer) = fresh();
        let touch = Touch { records: records("q r"), intent: "i".to_owned(), at: 100, dated: true };
        for (id, touch) in [("writes", Some(&touch)), ("reads", None)] {
            assert!(
                ledger
                    .append(|_| Ok(&signer), |it| it.begin_attempt(id, "{}", 200, touch))
                    .unwrap()
            );
        }
        let open = |ledger: &mut Ledger| {
            let all = ledger.read(|view| view.open_touchers()).unwrap();
            Vec::from_iter(all.into_iter().map(|(it, records)| (it.action_id, records)))
        };
        assert_eq!(open(&mut ledger), [("writes".to_owned(), records("q r"))]);
        push(&mut ledger, &signer, entry("writes")).unwrap();
        assert_eq!(open(&mut ledger), []);
    });
}

#[test]
fn a_toucher_is_found_by_its_time_or_else_by_its_place() {
    on_each_store(|fresh| {
        let (_, mut ledger, signer) = fresh();
        for (id, at) in [("first", 300), ("second", -100)] {
            let touch = Touch { records: records("q r"), intent: "i".to_owned(), at, dated: true };
            push(&mut ledger, &signer, Entry { touch: Some(&touch), ..entry(id) }).unwrap();
        }
        for (record, since, after, limit, expected) in [
            ("r", -100, None, 9, "second first"),
            ("r", -100, None, 1, "second"),
            ("r", 300, None, 9, "first"),
            ("r", 301, Some(0), 9, "second"),
            ("r", 301, Some(1), 9, ""),
            ("a", -100, Some(0), 9, ""),
        ] {
            let found = ledger.read(|view| view.touchers(record, since, after, limit)).unwrap();
            assert_eq!(
                Vec::from_iter(found.into_iter().map(|it| it.action_id)).join(" "),
                expected
            );
        }
    });
}

#[test]
fn an_upgrade_runs_once_keeps_every_deed_and_is_all_or_nothing() {
    on_each_store(|fresh| {
        let (place, mut ledger, signer) = fresh();
        push(&mut ledger, &signer, entry("kept")).unwrap();
        let upgraded = |steps: &[&str]| {
            Ledger::find(&place)?.unwrap().upgraded(&[crate::schema::UPGRADES, steps].concat())
        };
        let add = "CREATE TABLE notes (text TEXT NOT NULL) STRICT";
        let fill = "INSERT INTO notes SELECT leaf FROM deeds";
        assert!(upgraded(&[add, "not SQL"]).is_err());
        assert!(Ledger::open(&place).is_ok());
        for steps in [&[add][..], &[add, fill], &[add, fill]] {
            ledger = upgraded(steps).unwrap();
        }
        let notes = ledger.read(|view| view.all::<String>("SELECT text FROM notes", &[]));
        assert_eq!(notes.unwrap(), ["kept"]);
        assert!(matches!(Ledger::open(&place), Err(Error::NewerFormat { found: 4, known: 2 })));
    });
}
