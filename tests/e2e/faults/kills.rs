//! `kill -9` at seeded moments. `ATTESTOR_KILLS` says how many times each command is killed.

use super::{DB, NOTES, connect, database, note};
use crate::postgres::servers;
use crate::support::{Project, python, repository, setting};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Every so often the ledger is a new one, so that kills also fall on its making.
const KILLS_PER_LEDGER: u64 = 25;

/// What a caller has come to know. Each action holds its label somewhere in its evidence.
#[derive(Default)]
struct Known {
    /// The labels of the actions whose tools were let run.
    started: Vec<String>,
    /// The answers, each with its `id`, `deed` and `verdict`.
    acknowledged: Vec<Value>,
}

struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Pipes {
    /// `None` once the process has gone. A line that was cut short is no answer.
    fn answer(&mut self) -> Option<Value> {
        let mut lines = (&mut self.output).lines().map_while(Result::ok);
        lines.find_map(|line| serde_json::from_str(&line).ok().filter(Value::is_object))
    }

    fn ask(&mut self, request: Value) -> Option<Value> {
        writeln!(self.input, "{request}").ok().and_then(|()| self.answer())
    }
}

/// Talks to the process until all is done or it has gone. The text is to start each label.
type Talk = fn(&str, Pipes, &mut Known) -> Option<()>;

/// `written` gives the labels of the actions that have changed the target since it was last called.
fn kill_over_and_over(
    project: impl Fn() -> Project,
    command: impl Fn(&Project, &str) -> Command,
    talk: Talk,
    written: impl Fn() -> Vec<String>,
) {
    let start = |project: &Project, label: &str| -> (Child, Pipes) {
        let mut child = command(project, label).stderr(Stdio::null()).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        (child, Pipes { input, output: BufReader::new(output) })
    };
    let undisturbed = |project: &Project, label: &str, known: &mut Known| {
        let ((mut child, pipes), started) = (start(project, label), Instant::now());
        talk(label, pipes, known).expect("it failed though it was not killed");
        child.kill().and_then(|()| child.wait()).unwrap();
        started.elapsed()
    };
    // The first run may have to compile.
    let usual = ["<first>", "<timed>"]
        .map(|label| undisturbed(&project(), label, &mut Known::default()))[1];
    written();
    let (kills, mut random) = (setting("ATTESTOR_KILLS").unwrap_or(8), fastrand::Rng::with_seed(9));
    for first in (0..kills).step_by(KILLS_PER_LEDGER as usize) {
        let (project, mut known) = (project(), Known::default());
        for round in first..kills.min(first + KILLS_PER_LEDGER) {
            let (label, moment) = (format!("<{round}>"), usual.mul_f64(random.f64()));
            let (mut child, pipes) = start(&project, &label);
            std::thread::scope(|scope| {
                scope.spawn(|| talk(&label, pipes, &mut known));
                std::thread::sleep(moment);
                child.kill().and_then(|()| child.wait()).unwrap();
            });
        }
        undisturbed(&project, "<after>", &mut known);
        known.started.extend(written());
        assert_nothing_is_lost(&project, known);
    }
}

fn assert_nothing_is_lost(project: &Project, Known { mut started, acknowledged }: Known) {
    let ledger = project.database();
    // In place of waiting for the leases to lapse.
    ledger.execute("UPDATE attempts SET lease_until = 0", []).unwrap();
    project.check(&note("last"));
    let count = |query: &str, label: &[&String]| -> u32 {
        ledger.query_row(query, rusqlite::params_from_iter(label), |row| row.get(0)).unwrap()
    };
    assert_eq!(count("SELECT count(*) FROM attempts", &[]), 0);

    let (logged, mut firsts) = (project.run("log list --all --json").lines(), BTreeMap::new());
    for deed in logged.iter().filter(|it| it["amends"].is_null()) {
        assert_eq!(firsts.insert(deed["id"].as_str(), deed), None, "two first deeds");
        let is_abandoned = deed["reasons"].to_string().contains("attempt_abandoned");
        assert_eq!(
            deed["verdict"],
            if is_abandoned { "UNVERIFIABLE" } else { "VERIFIED" },
            "{deed}"
        );
    }
    assert!(!acknowledged.is_empty());
    for answer in acknowledged {
        let said = |it: &Value| ["id", "deed", "verdict"].map(|key| it[key].clone());
        assert_eq!(firsts.get(&answer["id"].as_str()).map(|it| said(it)), Some(said(&answer)));
    }
    let ran = std::fs::read_to_string(project.path("started")).unwrap_or_default();
    started.extend(ran.lines().map(str::to_owned));
    for label in &started {
        assert_eq!(
            count("SELECT count(*) FROM evidence WHERE instr(json, ?1)", &[label]),
            1,
            "{label}"
        );
    }
    project.assert_verifies_and_replays();
}

fn labels(start: &str) -> impl Iterator<Item = String> {
    (0..30).map(move |number| format!("{start}{number};"))
}

#[test]
fn check_loses_nothing_that_it_answered() {
    kill_over_and_over(
        || Project::new(NOTES),
        |project, _| project.command("check - --json"),
        |label, mut pipes, known| {
            // What was sent to a process that was killed is sent again.
            let again = std::mem::take(&mut known.started);
            for label in again.into_iter().chain(labels(label)) {
                known.started = vec![label.clone()];
                known.acknowledged.push(pipes.ask(note(&label))?);
            }
            Some(())
        },
        Vec::new,
    );
}

#[test]
fn the_proxy_seals_every_call_that_reached_the_server() {
    let (python, server) = (python(), repository().join("tests/mcp/diarist.py"));
    kill_over_and_over(
        || Project::new(NOTES),
        |project, _| {
            let mut command = project.command("proxy --target notes --");
            command.arg(&python).arg(&server);
            command
        },
        |label, mut pipes, known| {
            labels(label).try_for_each(|label| {
                let params = json!({"name": "add_note", "arguments": {"label": label}});
                let call = json!({"jsonrpc": "2.0", "id": label, "method": "tools/call", "params": params});
                let meta = pipes.ask(call)?["result"]["_meta"].take();
                let remark = meta.as_object()?.values().find(|it| it["deed"].is_u64());
                known.acknowledged.extend(remark.cloned());
                Some(())
            })
        },
        Vec::new,
    );
}

#[test]
fn run_seals_every_program_that_it_started() {
    let (cluster, psql) = (database(), servers().pop().unwrap().join("psql"));
    kill_over_and_over(
        || {
            Project::new(&[NOTES, DB].concat())
                .with_variable("DATABASE_URL", &cluster.url("postgres"))
        },
        |project, label| {
            let script =
                r#"echo "$1" >> started; "$0" -Xqc 'UPDATE counts SET n = n + 1 WHERE id = 1'"#;
            let mut command = project.command("run --target db --json -- sh -c");
            command.arg(script).arg(&psql).arg(label);
            command
        },
        |_, mut pipes, known| pipes.answer().map(|it| known.acknowledged.push(it)),
        Vec::new,
    );
}

/// The label is spelled otherwise in the rows, so that it is only in the evidence of the action whose actor it is.
fn mark(label: &str) -> String {
    format!(
        "INSERT INTO marks (label) SELECT '{}' FROM generate_series(1, 2)",
        label.replace('<', "[")
    )
}

/// Empties `marks`, once no transaction is left that could still commit. Each action must have both of its rows or none.
fn take_marks(url: &str) -> Vec<String> {
    let taken = "BEGIN; LOCK marks; WITH gone AS (DELETE FROM marks RETURNING label)
        SELECT replace(label, '[', '<'), count(*) FROM gone GROUP BY 1; COMMIT";
    let label = |row: Vec<Option<String>>| {
        assert_eq!(row[1].as_deref(), Some("2"), "{row:?}");
        row[0].clone().unwrap()
    };
    connect(url).execute(taken).unwrap().into_iter().map(label).collect()
}

#[test]
fn nothing_commits_under_the_guard_that_is_not_sealed() {
    let (cluster, psql) = (database(), servers().pop().unwrap().join("psql"));
    let url = cluster.url("postgres");
    kill_over_and_over(
        || Project::new(&[NOTES, DB].concat()).with_variable("DATABASE_URL", &url),
        |project, label| {
            let mut command =
                project.command(&format!("guard --target db --json --actor {label} --"));
            command.arg(&psql).arg("-Xqc").arg(mark(label));
            command
        },
        |_, mut pipes, known| pipes.answer().map(|it| known.acknowledged.push(it)),
        || take_marks(&url),
    );
}

#[test]
fn an_undo_is_whole_and_sealed_or_changes_nothing() {
    let (cluster, marked) = (database(), Mutex::new(Vec::new()));
    let url = cluster.url("postgres");
    kill_over_and_over(
        || Project::new(&[NOTES, DB].concat()).with_variable("DATABASE_URL", &url),
        |project, label| {
            let done =
                project.feed("sql --target db --json -f -", mark(label)).expect(0, "").json();
            marked.lock().unwrap().push(label.to_owned());
            project.command(&format!(
                "undo {} --apply --json --actor {label}",
                done["id"].as_str().unwrap()
            ))
        },
        |_, mut pipes, known| pipes.answer().map(|it| known.acknowledged.push(it)),
        || {
            let left = take_marks(&url);
            marked.lock().unwrap().drain(..).filter(|it| !left.contains(it)).collect()
        },
    );
}

#[test]
fn the_service_loses_nothing_that_it_answered_or_opened() {
    kill_over_and_over(
        || Project::new(NOTES),
        |project, _| project.command("serve --json --listen 127.0.0.1:0"),
        |label, mut pipes, known| {
            let greeting = pipes.answer()?;
            let (url, bearer) =
                (greeting["url"].as_str()?, format!("Bearer {}", greeting["token"].as_str()?));
            let agent = attestor_capabilities::http::agent(url, Duration::from_secs(120)).unwrap();
            let post = |path: &str, body: Value| {
                let request = agent.post(format!("{url}{path}")).content_type("application/json");
                let mut reply =
                    request.header("authorization", &bearer).send(body.to_string()).ok()?;
                assert_eq!(reply.status(), 201);
                serde_json::from_str::<Value>(&reply.body_mut().read_to_string().ok()?).ok()
            };
            let submit = |all: &mut Vec<Value>| {
                labels(&format!("{label}posted"))
                    .try_for_each(|id| post("/v1/actions", note(&id)).map(|it| all.push(it)))
            };
            let mut submitted = Vec::new();
            let ended = std::thread::scope(|scope| {
                let submitter = scope.spawn(|| submit(&mut submitted));
                let opened = labels(label).try_for_each(|label| {
                    let action =
                        json!({"verb": "add_note", "target": "notes", "arguments": [label]});
                    let path = format!(
                        "/v1/attempts/{}/report",
                        post("/v1/attempts", action)?["id"].as_str()?
                    );
                    known.started.push(label);
                    post(&path, json!({"outcome": "success"})).map(|it| known.acknowledged.push(it))
                });
                submitter.join().unwrap().and(opened)
            });
            known.acknowledged.extend(submitted);
            ended
        },
        Vec::new,
    );
}
