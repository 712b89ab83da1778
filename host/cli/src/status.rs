use attestor_engine::Verdict;
use std::process::ExitCode;

/// How a command ended. In a batch the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    TrueFailure,
    NotJudged,
    BadInput,
    Failed,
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

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Passed => 0,
            Status::Failed => 1,
            Status::BadInput => 2,
            Status::NotJudged => 3,
            Status::TrueFailure => 4,
            Status::Of(code) => code,
        })
    }
}
