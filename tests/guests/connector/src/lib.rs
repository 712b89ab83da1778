//! A connector that breaks whichever rule the action's verb names.

use attestor_sdk::json::{FieldError, Value};
use attestor_sdk::{
    Call, Class, Connector, Description, Found, Gap, Host, Interpretation, Level, Method,
    Observation, Outcome, Reason, RefusedCredential, Request, Settings, log,
};
use std::hint::black_box;
use std::time::Duration;

// As much of WASI as these tests touch.
wit_bindgen::generate!({
    inline: "
        package test:unruly;
        package wasi:io@0.2.0 {
            interface poll { resource pollable { block: func(); } }
        }
        package wasi:clocks@0.2.0 {
            interface monotonic-clock {
                use wasi:io/poll@0.2.0.{pollable};
                now: func() -> u64;
                subscribe-duration: func(when: u64) -> pollable;
            }
            interface wall-clock {
                record datetime { seconds: u64, nanoseconds: u32 }
                now: func() -> datetime;
            }
        }
        package wasi:random@0.2.0 {
            interface random { get-random-u64: func() -> u64; }
        }
        package wasi:cli@0.2.0 {
            interface environment { get-environment: func() -> list<tuple<string, string>>; }
        }
        world unruly {
            import wasi:clocks/monotonic-clock@0.2.0;
            import wasi:clocks/wall-clock@0.2.0;
            import wasi:random/random@0.2.0;
            import wasi:cli/environment@0.2.0;
        }
    ",
    world: "test:unruly/unruly",
    generate_all,
});

pub struct Unruly;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Unruly);

impl Connector for Unruly {
    fn describe() -> Description {
        let live = RefusedCredential {
            prefix: "live_".to_owned(),
            message: "only test keys are taken".to_owned(),
        };
        Description {
            refused_credentials: vec![live],
            usual_url: Some("http://127.0.0.1:1/usual".to_owned()),
            ..Description::new("unruly", "1.0.0", Level::L2)
        }
        .wanting(&["http", "wait"])
        .with_verb("list_things", false)
        .with_code("said", "The guest said so.", "")
    }

    fn check_settings(_: &Settings) -> Result<(), FieldError> {
        Ok(())
    }

    fn interpret(call: &Call) -> Interpretation {
        let outcome = match call.action.verb.as_str() {
            "reread_as_success" => Some(Outcome::Success),
            "reread_as_failure" => Some(Outcome::Failure),
            _ => None,
        };
        Interpretation { outcome, ..Interpretation::default() }
    }

    #[expect(clippy::panic, reason = "one of the rules to break")]
    fn observe(call: &Call, _: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let said = |level, class, message: String| {
            Observation::from(Reason::new(level, class, "said", message))
        };
        let pass = Observation::found(Found::Intended, "said", "All is well.");
        let mut read = || drop(host.send(&request(&call.arguments)));
        Ok(match call.action.verb.as_str() {
            "loop" => loop {
                black_box(());
            },
            "allocate" => loop {
                std::mem::forget(black_box(vec![0_u8; 8 << 20]));
            },
            "recurse" => said(Level::L1, Class::Note, descend(0).to_string()),
            "trap" => panic!("on purpose \x1b[2J"),
            "flood_log" => loop {
                log(&"x".repeat(10_000));
            },
            "flood_message" => said(Level::L1, Class::Pass, "x".repeat(40 << 20)),
            "flood_reasons" => {
                read();
                Observation {
                    reasons: vec![Reason::new(Level::L1, Class::Note, "said", ""); 5000],
                    ..pass
                }
            }
            "flood_requests" => loop {
                read();
            },
            "claim_l2" => {
                read();
                Observation {
                    read_back: pass.read_back,
                    ..said(Level::L2, Class::Pass, String::new())
                }
            }
            "pass_unread" => pass,
            "raw_pass_unread" => said(Level::L1, Class::Pass, String::new()),
            "accuse_unread" => said(Level::L1, Class::Violation, String::new()),
            "leak_in_code" => {
                read();
                Observation::found(Found::Intended, "card_4242", "")
            }
            "request" => {
                let answer = host.send(&request(&call.arguments));
                said(
                    Level::L1,
                    Class::Gap,
                    answer.map_or_else(|it| it.code, |it| it.status.to_string()),
                )
            }
            "pause_for_a_day" => {
                said(Level::L1, Class::Gap, host.pause(Duration::from_secs(86_400)).to_string())
            }
            "dispatch" => {
                read();
                Observation { data: Some(r#"{"earlier": []}"#.to_owned()), ..pass }
            }
            "use_wasi" => said(Level::L1, Class::Gap, use_wasi()),
            _ => {
                read();
                pass
            }
        })
    }
}

fn request(arguments: &Value) -> Request {
    let text = |key| arguments.get(key).and_then(Value::as_str);
    if let Some(body) = arguments.get("json") {
        return Request::post(text("path").unwrap_or("/"), body);
    }
    Request {
        method: if text("method") == Some("POST") { Method::Post } else { Method::Get },
        path: text("path").unwrap_or("/").to_owned(),
        headers: text("header").map(|name| (name.to_owned(), "1".to_owned())).into_iter().collect(),
        body: Vec::new(),
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(depth == u64::MAX) { 0 } else { black_box(descend(depth + 1)) + 1 }
}

fn use_wasi() -> String {
    use wasi::clocks::{monotonic_clock, wall_clock};
    const HOUR: u64 = 3_600_000_000_000;
    let start = monotonic_clock::now();
    monotonic_clock::subscribe_duration(HOUR).block();
    let hours = (monotonic_clock::now() - start) / HOUR;
    let variables = wasi::cli::environment::get_environment().len();
    let now = wall_clock::now();
    let random = wasi::random::random::get_random_u64();
    format!(
        "{variables} variables, slept {hours} h, at {}.{}, drew {random}",
        now.seconds, now.nanoseconds
    )
}
