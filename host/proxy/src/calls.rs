//! Begins an attempt for each call, and finishes it with the server's answer.

use crate::guards::{Guards, RunningCall};
use crate::{ProxyOptions, annotation};
use attestor_capabilities::postgres::Database;
use attestor_capabilities::{Scrubber, masking};
use attestor_common::lock;
use attestor_engine::evaluation::Evaluation;
use attestor_engine::evidence::{Relayed, random_hex};
use attestor_engine::postgres::guard::ActionGuard;
use attestor_engine::postgres::relay;
use attestor_engine::postgres::unreported::Origin;
use attestor_engine::store::Lease;
use attestor_engine::{Action, Checked, Engine, Error, attempt, notice};
use attestor_json::Value;
use attestor_mcp::{Annotation, Answer, Audit, Auditor, Outcome, Postponement, ToolCall};
use attestor_pg_relay::{CallRelay, ChangeLog, Window, Work};
use std::sync::{Arc, Mutex, Once};
use tracing::warn;

/// A client's name for itself is cut to this, so that it cannot get its calls refused.
const MAX_NAME_CHARACTERS: usize = 120;

/// What all calls through one proxy share.
pub(crate) struct Session {
    pub engine: Arc<Engine>,
    pub guards: Arc<Guards>,
    pub target: String,
    options: ProxyOptions,
    /// For calls that bring no trace of their own.
    pub trace: String,
    pub relayed: Option<(CallRelay, Arc<Database>)>,
    scrubber_for_agent: Scrubber,
    loads_validator: Once,
    /// What calls found to have been done before they began.
    pub between_calls: Mutex<Vec<Work>>,
}

pub(crate) struct Recorder(pub Arc<Session>);

struct Call {
    session: Arc<Session>,
    attempt: Evaluation,
    _lease: Lease,
    only_reads: bool,
    /// With its place in the durable slot, if the target has one.
    relayed: Option<(Window, Option<ChangeLog>, Arc<RunningCall>)>,
}

impl Session {
    pub fn new(
        engine: Engine,
        target: String,
        options: ProxyOptions,
        relayed: Option<(CallRelay, Arc<Database>)>,
    ) -> Result<Arc<Self>, Error> {
        let (engine, trace) = (Arc::new(engine), random_hex()?);
        let guards = Arc::new(Guards::new(Origin {
            engine: Arc::clone(&engine),
            target: target.clone(),
            verb: "between_calls",
            source: "between calls",
            trace: trace.clone(),
            actor: None,
        }));
        relayed.iter().for_each(|(relay, _)| relay.guard_with(guards.clone()));
        Ok(Arc::new(Self {
            scrubber_for_agent: engine.access.scrubber_for_agents()?,
            engine,
            guards,
            target,
            options,
            trace,
            relayed,
            loads_validator: Once::new(),
            between_calls: Mutex::default(),
        }))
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
            ("at", Some(Value::String(attestor_engine::time::now()))),
        ]);
        let relayed = self.relayed.as_ref().map(|_| Relayed::default());
        let mut action = Action::parse(&action)?;
        action.is_said_to_read = call.is_said_to_read;
        let attempt = self.engine.begin(action, Lease::LENGTH, relayed)?;
        let _lease = Lease::keep(&self.engine.store, attempt.action.id());
        let only_reads = attestor_engine::only_reads(&attempt, attempt.interpretation().as_ref());
        let guard =
            self.relayed.as_ref().map(|_| ActionGuard::if_due(&self.engine, &attempt.action));
        let guard = guard.transpose()?.flatten();
        let relayed = self.relayed.as_ref().map(|(relay, database)| {
            let (id, source) = (attempt.action.id(), database.source.clone());
            let durable = database
                .slot
                .as_ref()
                .and_then(|_| relay::open_log(&self.engine, id, database, source, None).ok());
            let (window, between_calls) = relay.open_window(texts.clone());
            lock(&self.between_calls).extend(between_calls);
            (window, durable, self.guards.begin(texts, guard))
        });
        Ok(Call { session: Arc::clone(self), attempt, _lease, only_reads, relayed })
    }
}

impl Auditor for Recorder {
    fn begin(&self, call: Result<ToolCall, String>) -> Result<Option<Box<dyn Audit>>, String> {
        // A call that is passed on unrecorded would not be guarded either.
        let is_guarded = self.0.engine.config.may_guard(&self.0.target);
        match call.map_err(Error::invalid).and_then(|call| self.0.begin(call)) {
            Ok(call) => Ok(Some(Box::new(call))),
            Err(error) if error.refusal().is_some() => Err(notice::on_one_line(&error.to_string())),
            Err(error) if self.0.options.allow_unrecorded && !is_guarded => {
                warn!("a call was passed on unrecorded: {error}");
                Ok(None)
            }
            Err(error) => {
                warn!("a call was refused, since it could not be recorded: {error}");
                Err(format!("Attestor could not record this call, so it was not run: {error}."))
            }
        }
    }

    /// Compiles the validator while the agent is still thinking. If that fails, the first call tells of it.
    fn expect_schemas(&self) {
        self.0.loads_validator.call_once(|| {
            let session = Arc::clone(&self.0);
            std::thread::spawn(move || session.engine.components.validator().ok());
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
    fn seal(mut self, report: &str) -> Result<Checked, Error> {
        let Session { engine, relayed, .. } = &*self.session;
        let Some(((window, mut log, running), (relay, database))) =
            self.relayed.zip(relayed.as_ref())
        else {
            return engine.finish(self.attempt, report);
        };
        let gathered = relay.close_window(window).map(|work| match &mut log {
            Some(log) => relay::gather(engine, log, work.into_binding(), database),
            None => (relay.collect(work, &|text| engine.access.scrubber.text(text)), None),
        });
        let gathered = gathered.unwrap_or_else(|problem| (relay::unknown_activity(problem), None));
        running.guard.iter().for_each(|guard| guard.add_to(&mut self.attempt));
        drop(running);
        relay::finish(engine, self.attempt, log.as_ref(), gathered, report)
    }
}

impl Audit for Call {
    fn postponement(&self) -> Postponement {
        let (session, action) = (Arc::clone(&self.session), self.attempt.action.clone());
        // A query may call a function that writes.
        let only_reads = self.only_reads && self.relayed.is_none();
        Box::new(move |answer| {
            let (id, report) = (action.id().to_owned(), report(answer));
            if let Err(error) = attempt::store_report(&session.engine, action, &report) {
                warn!("the answer to {id} could not be recorded yet: {error}");
            }
            annotation::pending(&id, only_reads)
        })
    }

    fn finish(self: Box<Self>, answer: &Answer) -> Annotation {
        let (id, only_reads) = (self.attempt.action.id().to_owned(), self.only_reads);
        let sealed = self.seal(&report(answer));
        sealed.map(|checked| annotation::of(&checked, only_reads)).unwrap_or_else(|error| {
            warn!("the call {id} ran, and could not be sealed: {error}");
            annotation::unsealed(&id, only_reads)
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

fn object<const N: usize>(members: [(&str, Option<Value>); N]) -> String {
    Value::object(members.into_iter().filter_map(|(key, value)| Some((key, value?)))).to_string()
}
