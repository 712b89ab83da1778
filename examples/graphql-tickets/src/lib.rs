//! A connector that reads tickets back through GraphQL, where a failure comes with status 200.

use attestor_sdk::json::{Object, Value};
use attestor_sdk::{
    Call, Connector, Description, Found, Gap, Host, Level, Observation, Request, read,
};
use std::time::Duration;

const QUERY: &str = "query ($id: ID!) { ticket(id: $id) { state } }";

pub struct Tickets;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Tickets);

impl Connector for Tickets {
    fn describe() -> Description {
        Description::new("graphql-tickets", "1.0.0", Level::L1)
            .wanting(&["http", "wait"])
            .with_verb("close_ticket", true)
            .with_code("ticket_state", "The ticket was read back.", "")
            .with_code(
                "graphql_error",
                "The target's reply lists errors.",
                "Run `attestor amend` to look again.",
            )
    }

    fn observe(call: &Call, _: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        call.require_verb(&["close_ticket"])?;
        let id = call
            .action
            .argument("id")
            .ok_or(Gap::new("unresolved_template", "The action has no `id`."))?;
        let variables = Value::Object(Object::from([("id".to_owned(), id.clone())]));
        let body =
            Object::from([("query".to_owned(), QUERY.into()), ("variables".to_owned(), variables)]);
        let request = Request::post("/graphql", &Value::Object(body));
        let response = read::send(host, request.clone(), call.now)?;
        let reply = read::answer(&request, &response, call.now)?.unwrap_or(Value::Null);
        // A field that failed is null too, so beside an error a null ticket proves nothing.
        if let Some(error) = reply.get("errors").and_then(|it| it.as_array()?.first()) {
            let message = format!(
                "The target answered with an error: {}",
                error.get("message").unwrap_or(error)
            );
            return Err(Gap::new("graphql_error", message).pending(Duration::from_secs(30)));
        }
        let state = match reply.at(&["data", "ticket"]) {
            Some(Value::Null) => "not there",
            ticket => read::text(ticket.unwrap_or(&Value::Null), "state")?,
        };
        let found = if state == "CLOSED" { Found::Intended } else { Found::Other };
        Ok(Observation::found(found, "ticket_state", format!("Ticket {id} is {state}.")))
    }
}
