//! Puts what the guard stops on record at once, since its action may go on for long or never end.

use super::Store;
use crate::evidence::{Evidence, Guarded};
use crate::time::now_ms;
use crate::{Error, alerts};

impl Store {
    /// The last ruling, if it is a request or the action's first refusal. A person can answer a request while the action is open.
    pub(crate) fn record_stop(&self, id: &str, guarded: &mut Guarded) -> Result<(), Error> {
        let Some(stop) = guarded.rulings.last().and_then(|it| it.stop.as_ref()) else {
            return Ok(());
        };
        let request = stop.request.as_ref();
        if request.is_none() && (guarded.has_alerted || guarded.is_dry_run) {
            return Ok(());
        }
        let told =
            Guarded { has_alerted: guarded.has_alerted || request.is_none(), ..guarded.clone() };
        let has_attempt = self.commit(|sealer| {
            let attempt = sealer.writer.attempt(id)?;
            if let Some(json) = &attempt {
                let mut evidence = Evidence::parse(json)?;
                evidence.guard.get_or_insert_default().replace_all_but_calls(&told);
                sealer.writer.revise_attempt(id, &evidence.to_json()?)?;
            }
            match request {
                Some(request) if sealer.writer.request(&request.fingerprint, id, now_ms())? => {
                    sealer.alert(alerts::AWAITING_APPROVAL, id, None)?
                }
                None if attempt.is_some() => sealer.alert(alerts::REFUSED, id, None)?,
                _ => {}
            }
            Ok(attempt.is_some())
        })?;
        guarded.has_alerted |= has_attempt && told.has_alerted;
        Ok(())
    }
}
