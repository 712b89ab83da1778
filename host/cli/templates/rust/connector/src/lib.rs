use attestor_sdk::template::{Scope, UrlTemplate};
use attestor_sdk::{Call, Connector, Description, Found, Gap, Host, Level, Observation, read};

pub struct Tickets;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Tickets);

impl Connector for Tickets {
    fn describe() -> Description {
        Description::new("plugin-name", "0.1.0", Level::L1)
            .wanting(&["http", "wait"])
            .with_verb("close_ticket", true)
            .with_code("ticket_state", "The ticket was read back.", "")
    }

    /// Say what the target holds. The core weighs that against the tool's report.
    fn observe(call: &Call, _: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        call.require_verb(&["close_ticket"])?;
        let path = UrlTemplate::parse("/tickets/{arguments.id}")?.render(&Scope::of(call))?;
        let ticket = read::json(host, &path, call.now)?;
        if ticket.is_none() {
            read::prove_absence(host, &path, "/tickets?limit=1", call.now)?;
        }
        let state = ticket.as_ref().map_or(Ok("not there"), |ticket| read::text(ticket, "state"))?;
        let found = if state == "closed" { Found::Intended } else { Found::Other };
        Ok(Observation::found(found, "ticket_state", format!("{path} is {state}.")))
    }
}
