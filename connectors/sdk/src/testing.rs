//! Test a connector natively, with no sandbox and no target.

use crate::connector::parsed;
use crate::{Action, Call, Failure, Host, Outcome, Report, Request, Response, Settings};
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
