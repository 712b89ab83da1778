//! A connection string, as libpq reads it.

mod syntax;

pub use syntax::encode;

use crate::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use syntax::Parameter;

/// What says how to reach the server and log in, besides all that starts with `ssl`. The relay does that itself.
const OF_THE_CONNECTION: &str = "host hostaddr port user password passfile dbname service options \
    channel_binding channelbinding gssencmode gsslib gssdelegation krbsrvname require_auth requirepeer requiressl \
    target_session_attrs targetservertype load_balance_hosts uselibpqcompat";

/// Under these names, drivers take the schema to work in.
const OF_THE_SCHEMA: [&str; 3] = ["search_path", "schema", "currentSchema"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

/// Which of several servers will do.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Any,
    Writable(bool),
    Primary(bool),
}

#[derive(Clone)]
pub struct Server {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    /// Where to connect, if that is not found by the host's name.
    pub ip: Option<String>,
    pub port: u16,
}

/// It has no `Debug`, so that its password cannot end up in a message.
#[derive(Clone)]
pub struct Address {
    servers: Vec<Server>,
    /// The one that last took a login. Copies share it, so that an action's connections stay together.
    current: Arc<AtomicUsize>,
    pub wanted: Wanted,
    pub user: String,
    pub password: String,
    pub database: String,
    pub ssl_mode: SslMode,
    pub channel_binding: ChannelBinding,
    /// The system's roots if absent.
    pub root_certificate: Option<PathBuf>,
    /// The files of the certificate and of its key.
    pub client_certificate: Option<[PathBuf; 2]>,
    pub options: Option<String>,
    /// Where a driver that is given this string would look for tables.
    pub search_path: Option<String>,
    pub driver: String,
    /// As a URL's query has them.
    pub driver_parameters: Vec<String>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::read(text.trim()).map_err(Error::Url)
    }

    fn read(text: &str) -> Result<Self, String> {
        let syntax::Written { driver, parameters } = syntax::read(text)?;
        if parameters.iter().any(|parameter| parameter.value.contains('\0')) {
            return Err("holds a zero byte".to_owned());
        }
        let settings = Settings(&parameters);
        let user = settings.text("user").ok_or("must name a user")?;
        let root_certificate = settings.text("sslrootcert");
        let key_of = |certificate| [certificate, settings.text("sslkey").unwrap_or(certificate)];
        let schema = |key: &&str| match (*key, settings.text(key)?) {
            ("schema", name) => Some(crate::escape_identifier(name)),
            (_, path) => Some(path.to_owned()),
        };
        let is_drivers = |parameter: &&Parameter| {
            let key = parameter.key.to_ascii_lowercase();
            !key.starts_with("ssl") && !OF_THE_CONNECTION.split(' ').any(|known| known == key)
        };
        Ok(Self {
            servers: settings.servers()?,
            current: Arc::default(),
            wanted: settings.wanted()?,
            user: user.to_owned(),
            password: settings.text("password").unwrap_or_default().to_owned(),
            database: settings.text("dbname").unwrap_or(user).to_owned(),
            ssl_mode: settings.ssl_mode()?,
            channel_binding: settings.channel_binding()?,
            root_certificate: root_certificate.filter(|file| *file != "system").map(PathBuf::from),
            client_certificate: settings
                .text("sslcert")
                .map(|file| key_of(file).map(PathBuf::from)),
            options: settings.text("options").map(str::to_owned),
            search_path: OF_THE_SCHEMA.iter().find_map(schema),
            driver,
            driver_parameters: parameters
                .iter()
                .filter(is_drivers)
                .map(|parameter| parameter.encoded.clone())
                .collect(),
        })
    }

    /// Each with its position, starting at the one that last took a login.
    pub fn servers(&self) -> impl Iterator<Item = (usize, &Server)> {
        let all = self.servers.iter().enumerate().cycle();
        all.skip(self.current.load(Ordering::Relaxed)).take(self.servers.len())
    }

    pub fn stay_with(&self, position: usize) {
        self.current.store(position, Ordering::Relaxed);
    }

    /// The same user and database, by way of a relay.
    pub fn through(&self, relay: std::net::SocketAddr, password: &str) -> Self {
        Self {
            servers: vec![Server { host: relay.ip().to_string(), ip: None, port: relay.port() }],
            current: Arc::default(),
            wanted: Wanted::Any,
            password: password.to_owned(),
            ssl_mode: SslMode::Disable,
            channel_binding: ChannelBinding::Disable,
            options: None,
            ..self.clone()
        }
    }

    /// The same server and database, with the login of `other`.
    pub fn as_user_of(&self, other: &Self) -> Self {
        let Self { user, password, client_certificate, .. } = other.clone();
        Self { user, password, client_certificate, ..self.clone() }
    }

    pub fn with_database(&self, database: &str) -> Self {
        Self { database: database.to_owned(), ..self.clone() }
    }

    /// Whether the two name a server in common. This machine has several names, and no other is looked up.
    pub fn shares_a_server_with(&self, other: &Self) -> bool {
        let place = |server: &Server| {
            let host = server.host.to_ascii_lowercase();
            let is_here = host.starts_with('/')
                || ["localhost", "127.0.0.1", "::1", "0.0.0.0"].contains(&host.as_str());
            ((!is_here).then_some(host), server.port)
        };
        self.servers
            .iter()
            .any(|own| other.servers.iter().any(|theirs| place(own) == place(theirs)))
    }

    /// `None` for one that is no secret by itself: a name that the address shows anyway, or a short plain word or number.
    pub fn distinct_password(&self) -> Option<&str> {
        let word = self.password.as_str();
        let is_plain = word.len() <= 8
            && (word.bytes().all(|byte| byte.is_ascii_lowercase())
                || word.bytes().all(|byte| byte.is_ascii_digit()));
        (!is_plain && word != self.user && word != self.database).then_some(word)
    }

    pub fn has_password(&self) -> bool {
        !self.password.is_empty()
    }

    /// The servers and the database, which are not secret.
    pub fn origin(&self) -> String {
        let servers = Vec::from_iter(
            self.servers.iter().map(|server| format!("{}:{}", server.host, server.port)),
        );
        format!("postgres://{}/{}", servers.join(","), self.database)
    }
}

#[derive(Clone, Copy)]
struct Settings<'a>(&'a [Parameter]);

impl<'a> Settings<'a> {
    fn text(self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .rfind(|parameter| parameter.key == key && !parameter.value.is_empty())
            .map(|parameter| parameter.value.as_str())
    }

    fn choice<T: Copy>(self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(word) = self.text(key) else { return Ok(None) };
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        found
            .map(|(_, choice)| Some(*choice))
            .ok_or(format!("gives `{key}` a value that is not one of {names}"))
    }

    fn servers(self) -> Result<Vec<Server>, &'static str> {
        let list = |key| Vec::from_iter(self.text(key).unwrap_or_default().split(','));
        let (hosts, ips, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = hosts.len().max(ips.len());
        if ports.len() != 1 && ports.len() != count {
            return Err("must give one port, or one for each host");
        }
        let server = |at: usize| {
            let item = |list: &[&'a str]| list.get(at).copied().filter(|item| !item.is_empty());
            let port = if ports.len() == 1 { self.text("port") } else { item(&ports) };
            Ok(Server {
                host: item(&hosts).or(item(&ips)).unwrap_or("localhost").to_owned(),
                ip: item(&ips).map(str::to_owned),
                port: port.map_or(Ok(5432), str::parse).map_err(
                    |_| "has a port that is not a number; percent-encode any / or ? in its password",
                )?,
            })
        };
        (0..count).map(server).collect()
    }

    /// Drivers have their own words for it. The strictest that is given counts.
    fn ssl_mode(self) -> Result<SslMode, String> {
        use SslMode::{Disable, Prefer, Require, VerifyCa, VerifyFull};
        let modes = [
            ("disable", Disable),
            ("allow", Prefer),
            ("prefer", Prefer),
            ("require", Require),
            ("no-verify", Require),
            ("verify-ca", VerifyCa),
            ("verify-full", VerifyFull),
        ];
        let flags = [("true", Require), ("1", Require), ("false", Prefer), ("0", Prefer)];
        let by_flag = [flags.as_slice(), &modes].concat();
        let asked = [
            self.choice("sslmode", &modes)?,
            self.choice("ssl", &by_flag)?,
            self.choice("requiressl", &flags)?,
            (self.text("sslrootcert") == Some("system")).then_some(VerifyFull),
            (self.text("sslaccept") == Some("strict")).then_some(VerifyFull),
        ];
        Ok(asked.into_iter().flatten().max().unwrap_or(Prefer))
    }

    fn channel_binding(self) -> Result<ChannelBinding, String> {
        use ChannelBinding::{Disable, Prefer, Require};
        let choices = [("disable", Disable), ("prefer", Prefer), ("require", Require)];
        Ok(self.choice("channel_binding", &choices)?.unwrap_or(Prefer))
    }

    fn wanted(self) -> Result<Wanted, String> {
        let choices = [
            ("any", Wanted::Any),
            ("read-write", Wanted::Writable(true)),
            ("read-only", Wanted::Writable(false)),
            ("primary", Wanted::Primary(true)),
            ("standby", Wanted::Primary(false)),
            ("prefer-standby", Wanted::Any),
        ];
        Ok(self.choice("target_session_attrs", &choices)?.unwrap_or(Wanted::Any))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_forms() {
        for (text, origin, password) in [
            (
                "postgres://app:p%40ss@db.test:6543/shop?sslmode=require&schema=x",
                "postgres://db.test:6543/shop",
                "p@ss",
            ),
            ("postgresql://app@[::1]", "postgres://::1:5432/app", ""),
            ("postgres:///shop?host=/run/pg&user=app", "postgres:///run/pg:5432/shop", ""),
            ("postgresql+psycopg://app@a:1,[::1],c:3/shop", "postgres://a:1,::1:5432,c:3/shop", ""),
            (
                r"host=a,b port = 7 user=app password='it\'s a://b'",
                "postgres://a:7,b:7/app",
                "it's a://b",
            ),
            (r"user=app  password=a\ b dbname=''", "postgres://localhost:5432/app", "a b"),
        ] {
            let address = Address::parse(text).unwrap();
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
            "postgres://a@h?ssl=hunter2",
            "user=a password='hunter2",
            "user=a password=a hunter2",
            "user=a password=hunter2 host=a,b port=1,2,3",
        ] {
            assert!(!Address::parse(url).err().unwrap().to_string().contains("hunter2"));
        }
    }
}
