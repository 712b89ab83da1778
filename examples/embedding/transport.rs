//! Brings its own HTTP transport, here a store in the same process: `cargo run --example transport`.
#![allow(clippy::print_stdout, reason = "an example")]

use attestor::http::{Failure, Request, Response, Transport};
use attestor::{Action, Attestor, Config, Verdict};
use std::collections::HashMap;
use std::time::Duration;

const CONFIG: &str = r#"
[targets.orders]
connector = "rest"

[[rules]]
target = "orders"
verb = "ship"
with.get = "/orders/{arguments.id}"
with.expect = { status = "shipped" }
"#;

struct Store(HashMap<&'static str, &'static str>);

impl Transport for Store {
    fn send(&self, request: &Request, _budget: Duration) -> Result<Response, Failure> {
        let (status, body) =
            self.0.get(request.path.as_str()).map_or((404, "{}"), |record| (200, record));
        Ok(Response { status, headers: Vec::new(), body: body.into() })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Store(HashMap::from([
        ("/orders/1", r#"{"status": "shipped"}"#),
        ("/orders/2", r#"{"status": "paid"}"#),
    ]));
    let folder = tempfile::tempdir()?;
    let config = Config::parse(CONFIG, &folder.path().join("attestor.toml"))?
        .with_key_folder(folder.path().join("keys"));
    let mut attestor = Attestor::open(config.with_transport("orders", store)?)?;

    for (id, expected) in [(1, Verdict::Verified), (2, Verdict::Mismatch)] {
        let action = format!(
            r#"{{"verb": "ship", "target": "orders", "arguments": {{"id": {id}}}, "report": {{"outcome": "success"}}}}"#
        );
        let checked = attestor.check(Action::parse(&action)?)?;
        println!("{}: {}", checked.verdict, checked.summary);
        assert_eq!(checked.verdict, expected);
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
