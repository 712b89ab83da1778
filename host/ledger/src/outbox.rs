//! Alerts that no receiver has taken yet. Each is queued in the commit of what it tells of.

use crate::{Error, View, Writer};

/// Times are milliseconds since the Unix epoch.
pub struct Alert {
    /// The same each time that it is sent.
    pub id: String,
    pub kind: String,
    pub action_id: String,
    /// Absent while the action has no deed.
    pub position: Option<u64>,
    pub at: i64,
    /// Until then, another process is sending it.
    pub claimed_until: i64,
}

impl View<'_> {
    pub fn is_subscribed(&self) -> Result<bool, Error> {
        Ok(self.one::<i64>("SELECT since FROM subscription", &[])?.is_some())
    }

    pub fn first_alert(&self) -> Result<Option<Alert>, Error> {
        let query = "SELECT id, kind, action_id, position, at, claimed_until FROM outbox ORDER BY number LIMIT 1";
        let Some(mut row) = self.0.rows(query, &[])?.pop() else { return Ok(None) };
        Ok(Some(Alert {
            id: row.take()?,
            kind: row.take()?,
            action_id: row.take()?,
            position: row.take::<i64>()?.try_into().ok(),
            at: row.take()?,
            claimed_until: row.take()?,
        }))
    }

    pub fn alerts_waiting(&self) -> Result<u64, Error> {
        if !self.has_approvals_and_alerts()? {
            return Ok(0);
        }
        Ok(self.one("SELECT count(*) FROM outbox", &[])?.unwrap_or(0))
    }
}

impl Writer<'_> {
    pub fn subscribe(&mut self, now: i64) -> Result<(), Error> {
        let statement =
            "INSERT INTO subscription SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM subscription)";
        self.execute(statement, &[now.into()]).map(drop)
    }

    /// False if nobody has subscribed.
    pub fn queue_alert(&mut self, alert: &Alert) -> Result<bool, Error> {
        let Alert { id, kind, action_id, position, at, claimed_until } = alert;
        let statement = "INSERT INTO outbox SELECT (SELECT coalesce(max(number), 0) + 1 FROM outbox), ?1, ?2, ?3, ?4, ?5, ?6 FROM subscription";
        let [id, kind, action_id] = [id, kind, action_id].map(|it| it.as_str().into());
        let position = position.map_or(-1, u64::cast_signed).into();
        self.execute(
            statement,
            &[id, kind, action_id, position, (*at).into(), (*claimed_until).into()],
        )
    }

    /// Gives the action's alerts the deed that they lacked. False if there were none.
    pub fn complete_alerts(&mut self, action_id: &str, position: u64) -> Result<bool, Error> {
        let statement = "UPDATE outbox SET position = ?2 WHERE action_id = ?1 AND position < 0";
        self.execute(statement, &[action_id.into(), position.into()])
    }

    /// False if it is gone, or another process has claimed it since it was read.
    pub fn claim_alert(&mut self, alert: &Alert, until: i64) -> Result<bool, Error> {
        let statement = "UPDATE outbox SET claimed_until = ?3 WHERE action_id = ?4 AND id = ?1 AND claimed_until = ?2";
        let (id, action_id) = (alert.id.as_str().into(), alert.action_id.as_str().into());
        self.execute(statement, &[id, alert.claimed_until.into(), until.into(), action_id])
    }

    pub fn remove_alert(&mut self, alert: &Alert) -> Result<(), Error> {
        let arguments = [alert.action_id.as_str().into(), alert.id.as_str().into()];
        self.execute("DELETE FROM outbox WHERE action_id = ?1 AND id = ?2", &arguments).map(drop)
    }
}
