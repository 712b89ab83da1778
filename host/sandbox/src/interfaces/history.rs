use crate::api::OtherAction;
use crate::state::State;
use crate::tape::Diverged;
use crate::{Exchange, bindings};

/// Tells of other actions in the ledger.
pub trait History: Send + Sync {
    /// Those that gave `locator`, or without one, those with the same verb and arguments.
    fn other_actions(&self, locator: Option<&str>) -> Result<Vec<OtherAction>, String>;
}

impl bindings::history::Host for State {
    fn same_calls(&mut self) -> wasmtime::Result<Vec<OtherAction>> {
        other_actions(self, None)
    }

    fn actions_on(&mut self, locator: String) -> wasmtime::Result<Vec<OtherAction>> {
        other_actions(self, Some(locator))
    }
}

/// A ledger that cannot be read stops the guest, which would take an empty list for an answer.
fn other_actions(state: &mut State, asked: Option<String>) -> wasmtime::Result<Vec<OtherAction>> {
    if !state.has_capabilities {
        return Ok(Vec::new());
    }
    let exchange = state.tape.exchange(|grants, _| {
        let (locator, history) = (asked.clone(), grants.history.as_ref());
        match history.map_or(Ok(Vec::new()), |history| history.other_actions(locator.as_deref())) {
            Ok(actions) => Exchange::History { locator, actions },
            Err(message) => Exchange::HistoryFailure { message },
        }
    })?;
    match exchange {
        Exchange::History { locator, actions } if *locator == asked => Ok(actions.clone()),
        Exchange::HistoryFailure { message } => Err(wasmtime::Error::msg(message.clone())),
        _ => Err(Diverged.into()),
    }
}
