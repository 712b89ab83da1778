//! Begins an attempt for each call, keeps its lease, and finishes it with the server's answer.

use super::{ProxyOptions, remark};
use crate::components::Components;
use crate::engine::attempt::lease_end;
use crate::engine::database::Database;
use crate::engine::pool::{Engines, Parts};
use crate::engine::relay::{LEASE, RENEWAL, gather, unknown_activity};
use crate::evidence::{Relayed, random_hex};
use crate::masking;
use crate::{Action, Attempt, Attestor, Checked, Error, ErrorKind};
use attestor_http::Scrubber;
use attestor_json::Value;
use attestor_mcp::{Answer, Audit, Auditor, Outcome, Postponement, Remark, ToolCall};
use attestor_postgres::{CallRelay, ChangeLog, Window, Work};
use attestor_sandbox::lock;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Once};

/// A client's name for itself is cut to this, so that it cannot get its calls refused.
const MAX_NAME_CHARACTERS: usize = 120;

const MAX_ENGINES: usize = 16;

pub(super) struct Desk {
    pub engines: Engines,
    pub target: String,
    pub options: ProxyOptions,
    /// For calls that bring no trace of their own.
    pub trace: String,
    pub relayed: Option<(CallRelay, Database)>,
    pub scrubber: Scrubber,
    scrubber_for_agent: Scrubber,
    components: Components,
    loads_validator: Once,
    /// What calls found to have been done before they began.
    pub between_calls: Mutex<Vec<Work>>,
    /// The attempts that are open.
    open: Mutex<BTreeSet<String>>,
}

pub(super) struct Reception(pub Arc<Desk>);

struct Call {
    desk: Arc<Desk>,
    attempt: Attempt,
    only_reads: bool,
    /// With its place in the durable slot, if the target has one.
    relayed: Option<(Window, Option<ChangeLog>)>,
}

impl Desk {
    pub fn start(
        attestor: Attestor,
        target: String,
        options: ProxyOptions,
        relayed: Option<(CallRelay, Database)>,
    ) -> Result<Arc<Self>, Error> {
        let (trace, scrubber) = (random_hex()?, attestor.access.scrubber.clone());
        let desk = Arc::new(Self {
            engines: Engines::new(Parts::like(&attestor), MAX_ENGINES),
            target,
            options,
            trace,
            relayed,
            scrubber,
            scrubber_for_agent: attestor.access.scrubber_for_agents()?,
            components: attestor.components.clone(),
            loads_validator: Once::new(),
            between_calls: Mutex::default(),
            open: Mutex::default(),
        });
        let weak = Arc::downgrade(&desk);
        std::thread::spawn(move || {
            while let Some(desk) = weak.upgrade() {
                desk.renew_leases();
                drop(desk);
                std::thread::sleep(RENEWAL);
            }
        });
        Ok(desk)
    }

    /// If this fails an attempt lapses, and its report then comes as an amendment.
    fn renew_leases(&self) {
        let ids: Vec<_> = lock(&self.open).iter().cloned().collect();
        if !ids.is_empty() {
            let renew = |engine: &mut Attestor| {
                engine.commit(|sealer| {
                    Ok(ids.iter().try_for_each(|id| {
                        sealer.writer.renew_attempt(id, lease_end(LEASE)).map(drop)
                    })?)
                })
            };
            self.engines.with(renew).ok();
        }
    }

    fn begin(self: &Arc<Self>, call: ToolCall) -> Result<Call, Error> {
        let mut texts = Vec::new();
        call.arguments.walk(&mut |value| {
            texts.extend(value.as_str().filter(|_| self.relayed.is_some()).map(str::to_owned))
        });
        let short = |name: String| Value::String(name.chars().take(MAX_NAME_CHARACTERS).collect());
        let action = object([
            ("verb", Some(Value::String(call.name))),
            ("target", Some(self.target.as_str().into())),
            ("arguments", Some(call.arguments)),
            ("actor", call.client.map(short)),
            ("trace", Some(short(call.trace.unwrap_or_else(|| self.trace.clone())))),
            ("at", Some(Value::String(crate::time::now()))),
        ]);
        let action = Action::parse(&action)?;
        let mut attempt = self.engines.with(|engine| {
            engine.begin_as(action, LEASE, self.relayed.as_ref().map(|_| Relayed::default()))
        })?;
        attempt.0.is_said_to_read = call.is_said_to_read;
        let only_reads = attempt.0.only_reads(attempt.0.interpretation().as_ref());
        lock(&self.open).insert(attempt.id().to_owned());
        let relayed = self.relayed.as_ref().map(|(relay, database)| {
            let open = |engine: &mut Attestor| engine.open_log(&attempt, database, None);
            let durable = database.slot.as_ref().and_then(|_| self.engines.with(open).ok());
            let (window, between_calls) = relay.open_window(texts);
            lock(&self.between_calls).extend(between_calls);
            (window, durable)
        });
        Ok(Call { desk: Arc::clone(self), attempt, only_reads, relayed })
    }
}

impl Auditor for Reception {
    fn begin(&self, call: Result<ToolCall, String>) -> Result<Option<Box<dyn Audit>>, String> {
        let ProxyOptions { warn, allow_unrecorded, .. } = self.0.options;
        match call
            .map_err(|why| Error::new(ErrorKind::Input, why))
            .and_then(|call| self.0.begin(call))
        {
            Ok(call) => Ok(Some(Box::new(call))),
            Err(error) if allow_unrecorded => {
                warn(&format!("a call was passed on unrecorded: {error}"));
                Ok(None)
            }
            Err(error) => {
                warn(&format!("a call was refused, since it could not be recorded: {error}"));
                Err(format!("Attestor could not record this call, so it was not run: {error}."))
            }
        }
    }

    /// Compiles the validator while the agent is still thinking. If that fails, the first call tells of it.
    fn expect_schemas(&self) {
        self.0.loads_validator.call_once(|| {
            let components = self.0.components.clone();
            std::thread::spawn(move || components.validator().ok());
        });
    }

    fn scrub(&self, message: &[u8]) -> Option<Vec<u8>> {
        let scrubber = &self.0.scrubber_for_agent;
        let text = String::from_utf8_lossy(message);
        // Value by value, so that it stays JSON.
        scrubber.finds(&text).then(|| match attestor_json::parse(&text) {
            Ok(value) => masking::scrub(&value, scrubber).to_string().into_bytes(),
            Err(_) => scrubber.bytes(message).into_owned(),
        })
    }
}

impl Call {
    fn seal(self, report: &str) -> Result<Checked, Error> {
        let Self { desk, attempt, relayed, .. } = self;
        let Some(((window, mut log), (relay, database))) = relayed.zip(desk.relayed.as_ref())
        else {
            return desk.engines.with(|engine| engine.finish(attempt, report));
        };
        let gathered = relay.close_window(window).map(|work| match &mut log {
            Some(log) => gather(log, work.binding, database, &desk.scrubber),
            None => (relay.collect(work, &|text| desk.scrubber.text(text)), None),
        });
        let gathered = gathered.unwrap_or_else(|problem| (unknown_activity(problem), None));
        desk.engines.with(|engine| engine.finish_relayed(attempt, log.as_ref(), gathered, report))
    }
}

impl Audit for Call {
    fn postponement(&self) -> Postponement {
        let (desk, hearing) = (Arc::clone(&self.desk), &self.attempt.0);
        let (action, is_said_to_read) = (hearing.action.clone(), hearing.is_said_to_read);
        // A query may call a function that writes.
        let only_reads = self.only_reads && self.relayed.is_none();
        Box::new(move |answer| {
            let id = action.id().to_owned();
            let store = |engine: &mut Attestor| {
                engine.store_report(action, is_said_to_read, &report(answer))
            };
            if let Err(error) = desk.engines.with(store) {
                (desk.options.warn)(&format!(
                    "the answer to {id} could not be recorded yet: {error}"
                ));
            }
            remark::pending(&id, only_reads)
        })
    }

    fn finish(self: Box<Self>, answer: &Answer) -> Remark {
        let (desk, id, only_reads) =
            (Arc::clone(&self.desk), self.attempt.id().to_owned(), self.only_reads);
        let sealed = self.seal(&report(answer));
        lock(&desk.open).remove(&id);
        sealed.map(|checked| remark::of(&checked, only_reads)).unwrap_or_else(|error| {
            (desk.options.warn)(&format!("the call {id} ran, and could not be sealed: {error}"));
            remark::unsealed(&id, only_reads)
        })
    }
}

fn report(answer: &Answer) -> String {
    let outcome = match answer.outcome {
        Outcome::Success => "success",
        Outcome::Failure => "failure",
        Outcome::Refused => "refused",
        Outcome::Unknown => "unknown",
    };
    let source =
        answer.server.as_ref().map_or_else(|| "mcp".to_owned(), |name| format!("mcp {name}"));
    object([
        ("outcome", Some(outcome.into())),
        ("source", Some(Value::String(source))),
        ("output", answer.output.clone()),
        ("outputSchema", answer.output_schema.clone()),
    ])
}

pub(super) fn object<const N: usize>(members: [(&str, Option<Value>); N]) -> String {
    Value::Object(
        members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
    )
    .to_string()
}
