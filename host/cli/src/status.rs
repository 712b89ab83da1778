use attestor_engine::Verdict;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

/// How a command ended. In a batch the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    TrueFailure,
    NotJudged,
    BadInput,
    Failed,
    Stopped,
    /// A program's own, passed on.
    Of(u8),
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Verified => Self::Passed,
            Verdict::Mismatch => Self::Failed,
            Verdict::Unverifiable => Self::NotJudged,
        }
    }
}

impl From<ExitStatus> for Status {
    /// A shell gives 128 and the signal's number.
    fn from(status: ExitStatus) -> Self {
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Self::Of(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX))
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Passed => 0,
            Status::Failed => 1,
            Status::BadInput => 2,
            Status::NotJudged => 3,
            Status::TrueFailure => 4,
            Status::Stopped => 5,
            Status::Of(code) => code,
        })
    }
}
