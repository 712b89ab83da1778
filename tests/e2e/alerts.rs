//! The webhook, from any command: at least once, in order, across outages and kills.

use crate::service::Served;
use crate::support::{
    CORE, Orders, Output, Project, Reply, Server, orders_config, prepared, python, setting, update,
    wait_until, with,
};
use serde_json::{Value, json};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A receiver that answers 503 while it is down.
pub struct Receiver {
    pub server: Server,
    is_down: Arc<AtomicBool>,
    taken: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    pub fn start() -> Self {
        let (is_down, taken) = (Arc::<AtomicBool>::default(), Arc::<Mutex<Vec<Value>>>::default());
        let (down, bodies) = (Arc::clone(&is_down), Arc::clone(&taken));
        let server = Server::start(move |request, _| {
            // A sender that is killed may leave half a body.
            let body =
                serde_json::from_str(&request.body).ok().filter(|_| !down.load(Ordering::SeqCst));
            let status = if body.is_some() { 204 } else { 503 };
            bodies.lock().unwrap().extend(body);
            Reply::new(status, "")
        });
        Self { server, is_down, taken }
    }

    fn project(&self, orders: &Orders, more: &str) -> Project {
        let serve = format!("[serve]\nwebhook_url = \"{}/hook\"\n{more}", self.server.url);
        Project::new(&(orders_config(&orders.server.url, "", "") + &serve))
    }

    fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.taken.lock().unwrap().clone()
    }

    /// The actions' ids, each where it first came.
    fn ids(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let ids =
            self.bodies().into_iter().map(|body| body["data"]["id"].as_str().unwrap().to_owned());
        ids.filter(|id| seen.insert(id.clone())).collect()
    }
}

fn mismatch(id: &str) -> Value {
    with(update(2, "shipped", "success"), "id", id)
}

#[test]
fn a_command_sends_its_own_signed_alert_and_those_that_an_outage_left() {
    let (orders, receiver) = (Orders::start(), Receiver::start());
    let project = receiver.project(&orders, "");
    project.check(&update(1, "shipped", "success"));
    project.check(&mismatch("a"));
    let [heard] = &receiver.server.requests()[..] else { panic!("not one alert") };
    let body = &receiver.bodies()[0];
    assert_eq!(
        (&body["type"], &body["data"]["codes"]),
        (&json!("action.mismatch"), &json!(["value_mismatch"]))
    );
    let [proof, leaf] = [&body["proof"], &body["deed"]["leaf"]].map(|it| it.as_str().unwrap());
    CORE.verify_proof(proof, leaf, Some(project.run("key").stdout.trim())).unwrap().unwrap();
    assert!(!heard.body.contains("paid"), "{}", heard.body);

    let verify = |body: &str| {
        let script = "import json, sys, standardwebhooks; standardwebhooks.Webhook(sys.argv[1]).verify(sys.argv[2], json.loads(sys.argv[3]))";
        let mut command = project.program(python());
        command.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"));
        let secret = project.read(".attestor/webhook-secret");
        Output::from(
            command
                .args(["-c", script, secret.trim(), body, &json!(heard.headers).to_string()])
                .output()
                .unwrap(),
        )
    };
    verify(&heard.body).expect(0, "");
    verify(&heard.body.replace("mismatch", "verified")).expect(1, "No matching signature");

    receiver.set_down(true);
    project
        .check_all(&[mismatch("b"), mismatch("c")])
        .expect(1, "yet to take 2 of the ledger's alerts: it answered 503");
    project.run("doctor").expect(0, "the webhook has yet to take 2");
    // This one does not know of the webhook.
    project.write("plain.toml", orders_config(&orders.server.url, "", ""));
    project.feed("check - --config plain.toml", mismatch("d").to_string()).expect(1, "MISMATCH");
    receiver.set_down(false);
    project.run("amend").expect(0, "");
    assert_eq!(receiver.ids(), ["a", "b", "c", "d"]);
    assert_eq!(receiver.bodies().len(), 4);
    let of_b = receiver.server.requests().into_iter().filter(|it| it.body.contains(r#""id":"b""#));
    let mut names = Vec::from_iter(of_b.map(|it| it.headers["webhook-id"].clone()));
    assert!(names.len() > 1);
    names.dedup();
    assert_eq!(names.len(), 1);
}

#[test]
fn slack_gets_a_readable_message_in_which_no_text_is_markup() {
    let (orders, receiver) = (Orders::start(), Receiver::start());
    let project = receiver.project(
        &orders,
        "webhook_format = \"slack\"\npublic_url = \"https://attestor.example/\"\n",
    );
    project.check(&with(mismatch("<!channel> `x`"), "actor", "<https://evil.example|ok>"));
    project.replace("attestor.toml", "[serve]", "[serve]\nwebhook_private = true");
    project.check(&mismatch("b"));
    let texts = Vec::from_iter(
        receiver.bodies().iter().map(|body| body["text"].as_str().unwrap().to_owned()),
    );
    let expected = "*Attestor: A report does not match the system.*
`update_order` on `orders` by `&lt;https://evil.example|ok&gt;`
Why: value mismatch
<https://attestor.example/#action=%3C%21channel%3E%20%60x%60|See what changed> · `&lt;!channel&gt; 'x'`";
    assert_eq!(texts[0], expected);
    assert!(texts[1].contains(r#""paid""#), "{}", texts[1]);
}

#[test]
fn what_the_guard_stops_or_asks_about_is_told_once() {
    let receiver = Receiver::start();
    let project = Project::empty();
    let rule = |verb| {
        format!(
            "[[rules]]\ntarget = \"notes\"\nverb = \"{verb}\"\nguard = \"{verb}\"\nchecks = [\"objects\"]\n"
        )
    };
    let config = format!(
        "[targets.notes]\n[checks.objects]\npath = \"unruly-check.wasm\"\n{}\nwith.does = \"violation\"\n{}[serve]\nwebhook_url = \"{}\"",
        project.install("unruly-check"),
        ["ask", "refuse"].map(rule).concat(),
        receiver.server.url
    );
    project.write("attestor.toml", config);
    let served = Served::start(&project);
    for verb in ["ask", "refuse"] {
        served
            .post("/v1/attempts", &json!({"id": verb, "verb": verb, "target": "notes"}))
            .json(403);
    }
    wait_until(|| served.get("/metrics").text.contains("attestor_alerts_waiting 0"));
    let gist = |body: &Value| {
        json!([body["type"], body["deed"]["id"], body["data"]["codes"], body["data"]["url"]])
    };
    let told = |kind: &str, id: &str| {
        json!([kind, id, ["objected"], format!("{}/#action={id}", served.url)])
    };
    let expected = [told("action.awaiting_approval", "ask"), told("action.refused", "refuse")];
    assert_eq!(Vec::from_iter(receiver.bodies().iter().map(gist)), expected);
    let metrics = served.get("/metrics").text;
    assert!(
        metrics.contains("attestor_approvals_waiting 1")
            && metrics.contains("attestor_stopped_total 2"),
        "{metrics}"
    );
}

#[test]
fn the_service_keeps_alerts_across_a_restart_and_counts_the_whole_ledger() {
    let (orders, receiver) = (Orders::start(), Receiver::start());
    let project = receiver.project(&orders, "webhook_secret_env = \"SECRET\"");
    project.run("serve --listen 127.0.0.1:0").expect(2, "SECRET");
    // A command that lacks the secret works all the same.
    project.check_all(&[mismatch("0")]).expect(1, "yet to take 1");
    let project =
        project.with_variable("SECRET", "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=");
    receiver.set_down(true);
    let ids = Vec::from_iter((0..60).map(|number| number.to_string()));
    for half in ids[1..].chunks(30) {
        let served = Served::start(&project);
        half.iter().for_each(|id| drop(served.post("/v1/actions", &mismatch(id)).json(201)));
    }
    let served = Served::start(&project);
    let metrics = served.get("/metrics").text;
    assert!(
        metrics.contains(r#"attestor_deeds_total{verdict="MISMATCH",level="L1"} 60"#)
            && metrics.contains("attestor_alerts_waiting 60"),
        "{metrics}"
    );
    receiver.set_down(false);
    wait_until(|| receiver.ids().len() == 60);
    assert_eq!(receiver.ids(), ids);
}

#[test]
fn no_alert_is_lost_across_outages_and_kills() {
    let (orders, receiver, mut rng) =
        (Orders::start(), Receiver::start(), fastrand::Rng::with_seed(18));
    let project = receiver.project(&orders, "");
    let start = |round: u64| {
        let mut child = project.command("check -").spawn().unwrap();
        let lines = (0..3).map(|line| format!("{}\n", mismatch(&format!("{round}-{line}"))));
        child.stdin.take().unwrap().write_all(String::from_iter(lines).as_bytes()).unwrap();
        child
    };
    start(0).wait().unwrap();
    let started = Instant::now();
    start(1).wait().unwrap();
    let (usual, mut killed) = (started.elapsed(), 0);
    for round in 2.. {
        receiver.set_down(rng.u8(..4) == 0);
        let mut child = start(round);
        // The later part of a run is where it seals and sends.
        std::thread::sleep(usual.mul_f64(0.5 + rng.f64() * 0.7));
        child.kill().unwrap();
        killed += u64::from(child.wait().unwrap().code().is_none());
        // A sender that was killed keeps its claim for a moment, in which no later one would get to send.
        project.database().execute("UPDATE outbox SET claimed_until = 0", []).unwrap();
        if killed == setting("ATTESTOR_KILLS").unwrap_or(100) {
            break;
        }
    }
    receiver.set_down(false);
    wait_until(|| !project.run("amend").stderr.contains("yet to take"));
    let sealed = project.run("log list --json").lines();
    assert!(sealed.len() > 30, "{}", sealed.len());
    assert_eq!(receiver.ids(), Vec::from_iter(sealed.iter().map(|it| it["id"].as_str().unwrap())));
}
