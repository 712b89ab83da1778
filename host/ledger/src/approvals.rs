//! What awaits a person's answer, and which deed holds each answer. No signature covers these.

use crate::ledger::format_of;
use crate::{Error, View, Writer, schema};

pub struct StoredAnswer {
    /// Of its deed.
    pub position: u64,
    /// When it was used, and by which action.
    pub used: Option<(i64, String)>,
}

impl View<'_> {
    /// A ledger of the first format lacks their tables until it is opened to append.
    pub(crate) fn has_approvals_and_alerts(&self) -> Result<bool, Error> {
        Ok(format_of(self.0, schema::UPGRADES)? > 1)
    }

    /// The ids of the actions that await an answer, the latest first.
    pub fn requests(&self, limit: u64) -> Result<Vec<String>, Error> {
        let query =
            "SELECT action_id FROM requests GROUP BY action_id ORDER BY max(at) DESC LIMIT ?1";
        if self.has_approvals_and_alerts()? {
            self.all(query, &[limit.into()])
        } else {
            Ok(Vec::new())
        }
    }

    pub fn answer(&self, fingerprint: &str) -> Result<Option<StoredAnswer>, Error> {
        let query = "SELECT position, used_at, used_by FROM answers WHERE fingerprint = ?1";
        let Some(mut row) = self.0.rows(query, &[fingerprint.into()])?.pop() else {
            return Ok(None);
        };
        let (position, at) = (row.take()?, row.take()?);
        Ok(Some(StoredAnswer { position, used: row.optional()?.map(|by| (at, by)) }))
    }
}

impl Writer<'_> {
    /// False if the same action had asked already.
    pub fn request(&mut self, fingerprint: &str, action_id: &str, at: i64) -> Result<bool, Error> {
        let statement = "INSERT INTO requests VALUES (?1, ?2, ?3)
            ON CONFLICT (fingerprint) DO UPDATE SET action_id = ?2, at = ?3 WHERE requests.action_id <> ?2";
        self.execute(statement, &[fingerprint.into(), action_id.into(), at.into()])
    }

    /// It takes the place of any earlier answer.
    pub fn set_answer(&mut self, fingerprint: &str, position: u64) -> Result<(), Error> {
        let statement = "INSERT INTO answers VALUES (?1, ?2, 0, NULL)
            ON CONFLICT (fingerprint) DO UPDATE SET position = ?2, used_at = 0, used_by = NULL";
        self.execute(statement, &[fingerprint.into(), position.into()])?;
        self.close_request(fingerprint)
    }

    /// False if it has been used or replaced.
    pub fn use_answer(
        &mut self,
        fingerprint: &str,
        position: u64,
        action_id: &str,
        at: i64,
    ) -> Result<bool, Error> {
        let statement = "UPDATE answers SET used_at = ?3, used_by = ?4 WHERE fingerprint = ?1 AND position = ?2 AND used_by IS NULL";
        let is_used = self.execute(
            statement,
            &[fingerprint.into(), position.into(), at.into(), action_id.into()],
        )?;
        if is_used { self.close_request(fingerprint).map(|()| true) } else { Ok(false) }
    }

    fn close_request(&mut self, fingerprint: &str) -> Result<(), Error> {
        self.execute("DELETE FROM requests WHERE fingerprint = ?1", &[fingerprint.into()]).map(drop)
    }
}
