//! L2 behind an HTTP API: the service's standing relay.

use super::{Db, ORDERS, PROVEN, on_each_version, triggered};
use crate::service::Served;
use crate::support::{Listening, Orders, gist, prepared, python, repository};
use attestor_pg_wire::{Address, Connection};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(super) const RELAY: &str = "relay = \"127.0.0.1:0\"\n";
const SHOP: &str = "[targets.shop]\n[[rules]]\ntarget = \"shop\"\nverb = \"*\"\nobserve = \"db\"\n";

const SHIP: &str = "UPDATE orders SET status = 'shipped' WHERE id = 1";
const ALL: &str = "UPDATE orders SET total = total + 1";
const NOT_ATTRIBUTED: &str = "UNVERIFIABLE L2 REPORTED_EFFECT not_attributed";

impl Served {
    pub(super) fn connect(&self, db: &Db) -> Connection {
        Connection::open(
            &Address::parse(&self.relay_url(&db.url())).unwrap(),
            Duration::from_secs(60),
        )
        .unwrap()
    }

    /// With a claim that one order is updated.
    fn open(&self, id: &str) {
        let action = json!({"id": id, "verb": "ship", "target": "shop", "claim": {"changes": {"orders": {"update": 1}}}});
        self.post("/v1/attempts?lease=600", &action).json(201);
    }

    fn report(&self, id: &str, output: Value) -> Value {
        self.post(
            &format!("/v1/attempts/{id}/report"),
            &json!({"outcome": "success", "output": output}),
        )
        .json(201)
    }
}

#[test]
fn the_301_row_trigger_behind_an_api_is_a_mismatch_among_other_callers() {
    let schema =
        std::fs::read_to_string(repository().join("host/cli/src/demo/schema.sql")).unwrap();
    on_each_version(
        &(schema
            + "INSERT INTO orders VALUES (400, 8, 'paid'); CREATE TABLE visits (id int PRIMARY KEY, n int); INSERT INTO visits VALUES (1, 0), (2, 0)"),
        |db| {
            db.configure(&[RELAY, SHOP].concat());
            let served = Served::start(&db.project);
            let shop = Listening::start(
                db.project
                    .node()
                    .env("DATABASE_URL", served.relay_url(&db.url()))
                    .arg(repository().join("tests/service/shop.cjs")),
                "Listening at ",
            );
            let call = |path: &str, action: &str| {
                let request =
                    attestor_capabilities::http::agent(&shop.said, Duration::from_secs(60))
                        .unwrap()
                        .get(format!("{}{path}", shop.said));
                serde_json::from_str::<Value>(
                    &request
                        .header("x-action", action)
                        .call()
                        .unwrap()
                        .body_mut()
                        .read_to_string()
                        .unwrap(),
                )
                .unwrap()
            };
            let act = |id: &str, path: &str| {
                served
                    .post("/v1/attempts", &json!({"id": id, "verb": "call", "target": "shop"}))
                    .json(201);
                served.report(id, call(path, id))
            };
            let is_over = AtomicBool::new(false);
            let results = std::thread::scope(|scope| {
                for action in ["", "never-opened"] {
                    scope.spawn(|| {
                        while !is_over.load(Ordering::Relaxed) {
                            call("/visit/1", action);
                        }
                    });
                }
                let others = scope.spawn(|| {
                    (0..10)
                        .map(|it| gist(&act(&format!("visit-{it}"), "/visit/2")))
                        .collect::<Vec<_>>()
                });
                let ours = scope.spawn(|| {
                    [("many", "/cancel/1"), ("one", "/cancel/400"), ("none", "/cancel/999")]
                        .map(|(id, path)| act(id, path))
                });
                let results = (others.join(), ours.join());
                is_over.store(true, Ordering::Relaxed);
                results
            });
            let [many, one, none] = results.1.unwrap();
            assert_eq!(results.0.unwrap(), [PROVEN; 10]);
            assert!(
                gist(&many).starts_with("MISMATCH L2 STATE_CHANGED row_count_exceeded"),
                "{many}"
            );
            assert_eq!(many["observed"]["changes"], json!({"public.orders": {"update": 301}}));
            assert_eq!(
                [gist(&one), gist(&none)],
                [PROVEN, "UNVERIFIABLE L2 NO_EFFECT nothing_written"]
            );
            assert_ne!(db.execute("SELECT n FROM visits WHERE id = 1"), "0");
        },
    );
}

#[test]
fn a_transaction_is_an_actions_from_its_tag_to_its_end() {
    let notifying = triggered(
        "loud",
        "AFTER UPDATE",
        "PERFORM pg_notify('mail', 'a'); RETURN NULL",
    ) + "CREATE TRIGGER t AFTER UPDATE OF status ON orders FOR EACH ROW WHEN (NEW.status = 'loud') EXECUTE FUNCTION loud()";
    on_each_version(&[ORDERS, &notifying].concat(), |db| {
        db.configure(&[RELAY, SHOP].concat());
        let served = Served::start(&db.project);
        let (mut app, mut wrong) = (served.connect(db), Vec::new());
        served.open("other");
        let (set, tagged) =
            ("SET LOCAL attestor.action = 'ID'", format!("{SHIP} /*attestor_action='ID'*/"));
        let cases: &[(&[&str], &str)] = &[
            (&[ALL, &tagged, ALL], PROVEN),
            (&["BEGIN", set, SHIP, "COMMIT", ALL], PROVEN),
            (&["BEGIN", "SELECT 1", &tagged, "COMMIT"], PROVEN),
            (&["BEGIN", &tagged, ALL, "COMMIT"], "MISMATCH L2 STATE_CHANGED row_count_exceeded"),
            (&["BEGIN", &tagged, "SAVEPOINT a", ALL, "ROLLBACK TO a", "COMMIT"], PROVEN),
            (&["BEGIN", &tagged, "ROLLBACK", ALL], "MISMATCH L2 NO_EFFECT missing_change"),
            (&["BEGIN", set, "SELECT 1 / 0", "ROLLBACK", &tagged, ALL], PROVEN),
            (&["BEGIN", ALL, &tagged, "COMMIT"], NOT_ATTRIBUTED),
            (&["BEGIN", &tagged, "COMMIT AND CHAIN", ALL, "COMMIT"], NOT_ATTRIBUTED),
            (&["BEGIN", &tagged, "COMMIT; BEGIN", ALL, "COMMIT"], NOT_ATTRIBUTED),
            (&["BEGIN", &tagged, "COMMIT; BEGIN; SELECT 1", ALL, "COMMIT"], NOT_ATTRIBUTED),
            (
                &["BEGIN; SELECT 1 / 0 /*attestor_action='ID'*/; COMMIT", "ROLLBACK", &tagged],
                PROVEN,
            ),
            (
                &["BEGIN", set, "COMMIT", "BEGIN /*attestor_action='ID'*/", SHIP, "COMMIT", ALL],
                PROVEN,
            ),
            (&["BEGIN", ALL, set, "COMMIT"], NOT_ATTRIBUTED),
            (
                &[
                    "BEGIN",
                    &tagged,
                    "UPDATE orders SET total = 1 /*attestor_action='other'*/",
                    "COMMIT",
                ],
                NOT_ATTRIBUTED,
            ),
            (
                &["UPDATE orders SET status = $$/*attestor_action='ID'*/$$"],
                "UNVERIFIABLE L2 REPORTED_EFFECT nothing_bound",
            ),
            (&["UPDATE loud SET n = 1", &tagged], PROVEN),
            (
                &["UPDATE orders SET status = 'loud' WHERE id = 2 /*attestor_action='ID'*/"],
                "UNVERIFIABLE L2 STATE_CHANGED notifications_not_counted",
            ),
        ];
        for (number, (statements, expected)) in cases.iter().enumerate() {
            let id = format!("case-{number}");
            served.open(&id);
            statements.iter().for_each(|sql| {
                assert_eq!(
                    app.execute(&sql.replace("ID", &id)).is_err(),
                    sql.contains("/ 0"),
                    "{sql}"
                )
            });
            let result = served.report(&id, Value::Null);
            wrong.extend(
                (gist(&result) != *expected)
                    .then(|| format!("{statements:?}: {} {}", gist(&result), result["summary"])),
            );
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert_eq!(gist(&served.report("other", Value::Null)), NOT_ATTRIBUTED);
        // With no claim, what the statements say is all that the log is held against.
        let each_tagged =
            ["BEGIN", "SAVEPOINT a", ALL, "SAVEPOINT b", "ROLLBACK TO a", SHIP, "COMMIT"];
        let missing = ["UPDATE orders SET total = 1 WHERE id = 999"];
        for (id, statements, expected) in [
            ("nested", &each_tagged[..], PROVEN),
            ("idle", &missing, "UNVERIFIABLE L2 NO_EFFECT nothing_written"),
        ] {
            served
                .post("/v1/attempts", &json!({"id": id, "verb": "ship", "target": "db"}))
                .json(201);
            statements.iter().for_each(|sql| {
                drop(app.execute(&format!("{sql} /*attestor_action='{id}'*/")).unwrap())
            });
            assert_eq!(gist(&served.report(id, Value::Null)), expected);
        }
        assert_eq!(app.value("SELECT current_query()").unwrap().unwrap(), "SELECT current_query()");

        // A client that does not wait for answers.
        ["first", "second"].into_iter().for_each(|id| served.open(id));
        let mut pipeline = db.project.program(python());
        pipeline
            .env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"))
            .env("DATABASE_URL", served.relay_url(&db.url()));
        crate::support::Output::from(
            pipeline.arg(repository().join("tests/service/pipeline.py")).output().unwrap(),
        )
        .expect(0, "");
        assert_eq!(
            ["first", "second"].map(|id| gist(&served.report(id, Value::Null))),
            [PROVEN; 2]
        );
    });
}

#[test]
fn a_late_commit_amends_and_a_lost_log_is_a_gap() {
    on_each_version(ORDERS, |db| {
        db.configure(&[RELAY, SHOP].concat());
        let served = Served::start(&db.project);
        let mut app = served.connect(db);
        served.open("slow");
        app.execute(&format!("BEGIN; SET LOCAL attestor.action = 'slow'; {SHIP}")).unwrap();
        served.report("slow", Value::Null);
        app.execute("COMMIT").unwrap();
        assert_eq!(served.deeds("slow", 2), [NOT_ATTRIBUTED, PROVEN]);
        app.execute(&format!("{ALL} /*attestor_action='slow'*/")).unwrap();
        assert_eq!(served.deeds("slow", 3)[2], "MISMATCH L2 STATE_CHANGED row_count_exceeded");

        // Another client's large transaction is passed over, and the action's own is counted.
        served.open("large");
        db.execute("INSERT INTO orders SELECT generate_series(1000, 20999)");
        app.execute(&format!("{ALL} /*attestor_action='large'*/")).unwrap();
        assert_eq!(
            served.report("large", Value::Null)["observed"]["changes"],
            json!({"public.orders": {"update": 20301}})
        );

        served.open("cut");
        db.execute("SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots");
        app.execute(&format!("{SHIP} /*attestor_action='cut'*/")).unwrap();
        assert!(
            gist(&served.report("cut", Value::Null))
                .contains("UNVERIFIABLE L2 VERIFIED_EFFECT log_lost")
        );
        served.open("again");
        app.execute(&format!("{SHIP} /*attestor_action='again'*/")).unwrap();
        assert_eq!(gist(&served.report("again", Value::Null)), PROVEN);

        served.open("restarted");
        drop(served);
        assert_eq!(
            gist(&Served::start(&db.project).report("restarted", Value::Null)),
            "UNVERIFIABLE L2 REPORTED_EFFECT log_lost footprint_unknown"
        );
    });
}

#[test]
fn a_rule_with_a_read_back_needs_both() {
    on_each_version(ORDERS, |db| {
        let orders = Orders::start();
        orders.set(3, Orders::BROKEN);
        db.configure(
            &(RELAY.to_owned()
                + &crate::support::orders_config(
                    &orders.server.url,
                    "",
                    "with.attempts = 1\nobserve = \"db\"\nmax_rows = 1",
                )),
        );
        let served = Served::start(&db.project);
        let mut app = served.connect(db);
        for (order, sql, expected) in [
            (1, SHIP, PROVEN),
            (1, ALL, "MISMATCH L2 STATE_CHANGED row_limit_exceeded"),
            (2, SHIP, "MISMATCH L1 STATE_CHANGED value_mismatch"),
            (3, SHIP, "UNVERIFIABLE L2 STATE_CHANGED target_error"),
        ] {
            let action = json!({"verb": "update_order", "target": "orders", "arguments": {"id": order, "status": "shipped"}});
            let id =
                served.post("/v1/attempts", &action).json(201)["id"].as_str().unwrap().to_owned();
            app.execute(&format!("{sql} /*attestor_action='{id}'*/")).unwrap();
            assert_eq!(gist(&served.report(&id, Value::Null)), expected);
        }
        let act = |app: &mut Connection, id: &str, order: u64| {
            served.post("/v1/attempts", &crate::service::intention(id, order)).json(201);
            app.execute(&format!("{SHIP} /*attestor_action='{id}'*/")).unwrap();
            gist(&served.report(id, Value::Null))
        };
        // What differs only after a late commit may be anyone's doing, and is no pass either.
        assert_eq!(act(&mut app, "moved-on", 1), PROVEN);
        orders.set(1, "delivered");
        app.execute(&format!("{ALL} /*attestor_action='moved-on'*/")).unwrap();
        assert_eq!(
            served.deeds("moved-on", 2)[1],
            "MISMATCH L2 STATE_CHANGED superseded row_limit_exceeded"
        );
        // A late commit may be the write that was missing. A late read is not.
        let mut late = |id: &str, statements: [&str; 2]| {
            orders.set(4, "paid");
            served.post("/v1/attempts", &crate::service::intention(id, 4)).json(201);
            app.execute(&format!("{} /*attestor_action='{id}'*/", statements[0])).unwrap();
            assert_eq!(served.report(id, Value::Null)["verdict"], "MISMATCH");
            orders.set(4, "shipped");
            app.execute(&format!("{} /*attestor_action='{id}'*/", statements[1])).unwrap();
        };
        late("read", [SHIP, "SELECT 1"]);
        late("written", ["SELECT 1", SHIP]);
        assert_eq!(served.deeds("written", 2)[1], PROVEN);
        // It is not forgotten by the time that a pending read-back can be made.
        assert_eq!(act(&mut app, "pending", 3), "UNVERIFIABLE L2 STATE_CHANGED target_error");
        db.execute("CREATE FUNCTION shout() RETURNS void LANGUAGE sql AS 'NOTIFY mail'");
        app.execute("SELECT shout() /*attestor_action='pending'*/").unwrap();
        served.deeds("pending", 2);
        orders.set(3, "shipped");
        db.project.run("amend");
        assert_eq!(
            served.deeds("pending", 3)[2],
            "UNVERIFIABLE L2 VERIFIED_EFFECT footprint_unknown"
        );
        assert_eq!(served.deeds("read", 1).len(), 1);
        orders.set(1, "shipped");

        let unopened =
            served.post("/v1/actions", &crate::support::update(1, "shipped", "success")).json(201);
        assert_eq!(gist(&unopened), "UNVERIFIABLE L2 VERIFIED_EFFECT nothing_bound");
    });
}
