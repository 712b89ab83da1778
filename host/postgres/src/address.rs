//! A connection URL, as libpq reads it.

use crate::Error;
use percent_encoding::percent_decode_str;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// It has no `Debug`, so that its password cannot end up in a message.
#[derive(Clone)]
pub struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) user: String,
    pub(crate) password: String,
    pub(crate) database: String,
    pub(crate) ssl_mode: SslMode,
    /// The system's roots if absent.
    pub(crate) root_certificate: Option<PathBuf>,
    pub(crate) options: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::Url(why.to_owned());
        let rest = ["postgres://", "postgresql://"]
            .iter()
            .find_map(|scheme| text.trim().strip_prefix(scheme));
        let rest = rest.ok_or_else(|| refuse("must start with postgres:// or postgresql://"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (host, port) =
            place.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((place, ""));
        let mut address = Self {
            host: "localhost".to_owned(),
            port: 5432,
            user: String::new(),
            password: String::new(),
            database: String::new(),
            ssl_mode: SslMode::Prefer,
            root_certificate: None,
            options: None,
        };
        let written = [
            ("host", host.trim_matches(['[', ']'])),
            ("port", port),
            ("user", user),
            ("password", password),
            ("dbname", database),
        ];
        for (key, value) in
            written.into_iter().chain(query.split('&').filter_map(|pair| pair.split_once('=')))
        {
            if !value.is_empty() {
                address
                    .set(key, percent_decode_str(value).decode_utf8_lossy().into_owned())
                    .map_err(refuse)?;
            }
        }
        if address.user.is_empty() {
            return Err(refuse("must name a user"));
        }
        if address.database.is_empty() {
            address.database.clone_from(&address.user);
        }
        Ok(address)
    }

    fn set(&mut self, key: &str, value: String) -> Result<(), &'static str> {
        match (key, value.as_str()) {
            (_, text) if text.contains('\0') => return Err("holds a zero byte"),
            ("host", hosts) if hosts.contains(',') => return Err("must name one host"),
            ("host", _) => self.host = value,
            ("port", port) => self.port = port.parse().map_err(
                |_| "has a port that is not a number; percent-encode any / or ? in its password",
            )?,
            ("user", _) => self.user = value,
            ("password", _) => self.password = value,
            ("dbname", _) => self.database = value,
            ("options", _) => self.options = Some(value),
            ("sslmode", "disable") => self.ssl_mode = SslMode::Disable,
            ("sslmode", "allow" | "prefer") => self.ssl_mode = SslMode::Prefer,
            ("sslmode", "require") => self.ssl_mode = SslMode::Require,
            ("sslmode", "verify-ca") => self.ssl_mode = SslMode::VerifyCa,
            ("sslmode", "verify-full") | ("sslrootcert", "system") => {
                self.ssl_mode = SslMode::VerifyFull
            }
            ("sslmode", _) => {
                return Err(
                    "has an `sslmode` that is not one of disable, prefer, require, verify-ca and verify-full",
                );
            }
            ("sslrootcert", _) => self.root_certificate = Some(value.into()),
            ("sslcert" | "sslkey", _) => {
                return Err("asks for a client certificate, which is not supported");
            }
            ("channel_binding", "require") => {
                return Err(
                    "asks for channel binding, which is not supported; use `sslmode=verify-full`",
                );
            }
            // Drivers add parameters of their own to the same URL.
            _ => {}
        }
        Ok(())
    }

    /// The same user and database, by way of a relay.
    pub fn through(&self, relay: std::net::SocketAddr, password: &str) -> Self {
        let (host, port, password) = (relay.ip().to_string(), relay.port(), password.to_owned());
        Self { host, port, password, ssl_mode: SslMode::Disable, options: None, ..self.clone() }
    }

    pub fn has_password(&self) -> bool {
        !self.password.is_empty()
    }

    /// The server and the database, which are not secret.
    pub fn origin(&self) -> String {
        format!("postgres://{}:{}/{}", self.host, self.port, self.database)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_forms() {
        for (url, origin, password) in [
            (
                "postgres://app:p%40ss@db.test:6543/shop?sslmode=require&schema=x",
                "postgres://db.test:6543/shop",
                "p@ss",
            ),
            ("postgresql://app@[::1]", "postgres://::1:5432/app", ""),
            (
                "postgres:///shop?host=/run/postgresql&user=app",
                "postgres:///run/postgresql:5432/shop",
                "",
            ),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!((address.origin().as_str(), address.password.as_str()), (origin, password));
        }
    }

    #[test]
    fn an_error_never_quotes_the_url() {
        for url in [
            "mysql://a:hunter2@h",
            "postgres://a:hunter2/x@h",
            "postgres://:hunter2@h",
            "postgres://a:hunter2@h?sslmode=x",
        ] {
            assert!(!Address::parse(url).err().unwrap().to_string().contains("hunter2"));
        }
    }
}
