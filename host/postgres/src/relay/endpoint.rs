//! The address that a program gets in place of the server's.

use crate::Address;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// How a program reaches the relay. The password is made up, and is good for this action alone.
#[derive(Clone)]
pub struct Endpoint {
    port: u16,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) database: String,
}

impl Endpoint {
    pub(super) fn new(upstream: &Address, port: u16, password: String) -> Self {
        Self { port, user: upstream.user.clone(), password, database: upstream.database.clone() }
    }

    pub fn url(&self) -> String {
        const RESERVED: &percent_encoding::AsciiSet =
            &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
        let [user, database] =
            [&self.user, &self.database].map(|it| utf8_percent_encode(it, RESERVED));
        format!(
            "postgresql://{user}:{}@127.0.0.1:{}/{database}?sslmode=disable",
            self.password, self.port
        )
    }

    /// `DATABASE_URL`, and the variables that libpq reads.
    pub fn variables(&self) -> [(&'static str, String); 7] {
        [
            ("DATABASE_URL", self.url()),
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", self.user.clone()),
            ("PGPASSWORD", self.password.clone()),
            ("PGDATABASE", self.database.clone()),
            ("PGSSLMODE", "disable".to_owned()),
        ]
    }
}
