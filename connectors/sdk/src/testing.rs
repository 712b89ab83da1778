//! Test a connector natively, with no sandbox and no target.

use crate::connector::parsed;
use crate::{
    Action, Call, Class, Connector, Failure, Found, Host, Observation, OtherAction, Outcome,
    Report, Request, Response, Settings,
};
use std::collections::VecDeque;
use std::time::Duration;

/// The host's default deadline.
const DEADLINE: Duration = Duration::from_secs(60);

/// A host that gives prepared replies in order, and then is unreachable.
#[derive(Default)]
pub struct Script {
    replies: VecDeque<Response>,
    /// The path of each request so far.
    pub requested: Vec<String>,
    pub pauses: Vec<Duration>,
}

impl Script {
    pub fn reply(self, status: u16, body: &str) -> Self {
        self.reply_with(status, &[], body)
    }

    pub fn reply_with(mut self, status: u16, headers: &[(&str, &str)], body: &str) -> Self {
        let headers =
            headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.replies.push_back(Response { status, headers, body: body.into() });
        self
    }
}

impl Host for Script {
    fn send(&mut self, request: &Request) -> Result<Response, Failure> {
        self.requested.push(request.path.clone());
        let ended = || Failure {
            code: "unreachable".to_owned(),
            message: "the script has ended".to_owned(),
        };
        self.replies.pop_front().ok_or_else(ended)
    }

    fn pause(&mut self, duration: Duration) -> bool {
        let fits = duration < DEADLINE - self.pauses.iter().sum::<Duration>();
        if fits {
            self.pauses.push(duration);
        }
        fits
    }
}

/// A call from JSON texts: its arguments, its report's outcome and output, and its rule's settings.
pub fn call(arguments: &str, report: Option<(Outcome, &str)>, rule: Option<&str>) -> Call {
    let report = report.map(|(outcome, output)| Report {
        outcome,
        source: None,
        output: Some(output.to_owned()),
        output_schema: None,
    });
    let action = Action {
        id: "test".to_owned(),
        verb: "test".to_owned(),
        target: "test".to_owned(),
        arguments: arguments.to_owned(),
        actor: None,
        trace: None,
        at: None,
        report,
        claim: None,
    };
    Call::new(action, Settings { target: None, rule: parsed(rule) }, 0)
}

/// A host whose replies a function makes, with the same deadline.
#[doc(hidden)]
pub struct Stand<F> {
    reply: F,
    waited: Duration,
    /// What the ledger has, whatever is asked.
    pub history: Vec<OtherAction>,
}

impl<F: FnMut(&Request) -> Response> Stand<F> {
    pub fn new(reply: F) -> Self {
        Self { reply, waited: Duration::ZERO, history: Vec::new() }
    }
}

impl<F: FnMut(&Request) -> Response> Host for Stand<F> {
    fn send(&mut self, request: &Request) -> Result<Response, Failure> {
        Ok((self.reply)(request))
    }

    fn same_calls(&mut self) -> Vec<OtherAction> {
        self.history.clone()
    }

    fn actions_on(&mut self, _: &str) -> Vec<OtherAction> {
        self.history.clone()
    }

    fn pause(&mut self, duration: Duration) -> bool {
        let fits = duration < DEADLINE - self.waited;
        self.waited += if fits { duration } else { Duration::ZERO };
        fits
    }
}

#[doc(hidden)]
pub fn response(status: u16, body: impl ToString) -> Response {
    Response { status, headers: Vec::new(), body: body.to_string().into() }
}

/// Runs a connector as the host does after the tool has answered, and sums up what it says: any outcome
/// that it read in the report, then `intended`, `new` or `other` with the read-back's code, then the code
/// of each gap as `?code` and of each violation as `!code`, and `pending`.
#[doc(hidden)]
pub fn gist<C: Connector>(call: &Call, before: Option<&str>, host: &mut dyn Host) -> String {
    let (mut call, mut words) = (call.clone(), Vec::new());
    words.extend(
        C::interpret(&call)
            .outcome
            .map(|outcome| format!("{outcome:?}").to_lowercase().replace("outcome::", "")),
    );
    call.reread::<C>();
    let observation = C::observe(&call, before, host).unwrap_or_else(Observation::from);
    let declared = C::describe().codes;
    let code = |code: &str| {
        if declared.iter().any(|it| it.code == code) {
            code.to_owned()
        } else {
            format!("UNDECLARED:{code}")
        }
    };
    words.extend(observation.read_back.map(|it| match it.found {
        Found::Intended => format!("intended {}", code(&it.code)),
        Found::IntendedByThisAction => format!("new {}", code(&it.code)),
        Found::Other => format!("other {}", code(&it.code)),
    }));
    words.extend(observation.reasons.iter().filter_map(|it| match it.class {
        Class::Gap => Some(format!("?{}", code(&it.code))),
        Class::Violation => Some(format!("!{}", code(&it.code))),
        Class::Pass | Class::Note => None,
    }));
    words.extend(observation.look_again_ms.map(|_| "pending".to_owned()));
    words.dedup();
    words.join(" ")
}
