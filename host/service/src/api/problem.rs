/// Why a request was not met. It goes out as RFC 9457 has it.
#[derive(Clone, Debug)]
pub struct Problem {
    pub status: u16,
    pub detail: String,
    /// The ledger does not verify, which is no passing failure.
    pub is_altered: bool,
    /// For a 405.
    pub(crate) allow: Option<&'static str>,
}

impl Problem {
    pub fn queue_is_full() -> Self {
        Self::new(429, "The queue is full, and nothing was recorded.")
    }

    pub fn new(status: u16, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), is_altered: false, allow: None }
    }
}
