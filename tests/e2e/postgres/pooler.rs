//! A real pgbouncer in transaction mode.

use super::{ORDERS, on_each_version};
use crate::support::{Output, prepared};
use attestor_pg_wire::{Address, Connection};
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// pgbouncer refuses to run as root.
const NOBODY: u32 = 65_534;

/// Stops pgbouncer once its input closes, which also happens if the test is killed.
const WATCHDOG: &str =
    r#""$0" pgbouncer.ini 2>log </dev/null & read -r _; kill -KILL $!; wait; rm -rf "$PWD""#;

pub struct Pooler {
    url: String,
    folder: TempDir,
    watchdog: Child,
}

impl Pooler {
    /// `url` is `postgres://user:password@host:port/database`.
    pub fn start(url: &str) -> Self {
        let (login, rest) = url.strip_prefix("postgres://").unwrap().rsplit_once('@').unwrap();
        let (server, database) = rest.split_once('/').unwrap();
        let (host, server_port) = server.rsplit_once(':').unwrap();
        let (user, password) = login.split_once(':').unwrap();

        // Held until pgbouncer is about to start, so that nothing else takes the port.
        let reserved = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = reserved.local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let settings = format!(
            "[databases]\n* = host={host} port={server_port}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\n\
             ignore_startup_parameters = extra_float_digits\npool_mode = transaction\ndefault_pool_size = 2\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        // A plain password serves for SCRAM on both sides.
        let users = format!("{} {}\n", auth_file_field(user), auth_file_field(password));
        fs::write(folder.path().join("users"), users).unwrap();

        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG]).arg(prepared("ATTESTOR_TEST_PGBOUNCER"));
        shell.current_dir(folder.path()).process_group(0);
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            for name in ["", "pgbouncer.ini", "users"] {
                chown(folder.path().join(name), Some(NOBODY), Some(NOBODY)).unwrap();
            }
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        drop(reserved);
        let pooler = Self {
            url: format!("postgres://{login}@127.0.0.1:{port}/{database}"),
            watchdog: shell.spawn().unwrap(),
            folder,
        };
        pooler.wait_until_ready();
        pooler
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    fn wait_until_ready(&self) {
        let (address, started) = (Address::parse(&self.url).unwrap(), Instant::now());
        while let Err(error) = Connection::open(&address, Duration::from_secs(10)) {
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "pgbouncer did not start ({error}): {}",
                fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        drop(self.watchdog.stdin.take());
        self.watchdog.wait().ok();
    }
}

fn auth_file_field(percent_encoded: &str) -> String {
    let mut parts = percent_encoded.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for (code, plain) in parts.map(|part| part.split_at(2)) {
        bytes.push(u8::from_str_radix(code, 16).unwrap());
        bytes.extend(plain.bytes());
    }
    format!("\"{}\"", String::from_utf8(bytes).unwrap().replace('"', "\"\""))
}

#[test]
fn doctor_says_that_a_pooler_cannot_serve_the_log() {
    on_each_version(ORDERS, |db| {
        let pooler = Pooler::start(&db.url());
        let doctor = db.project.command("doctor").env("DATABASE_URL", pooler.url()).output();
        Output::from(doctor.unwrap())
            .expect(1, "this is a connection pooler; put a direct URL in `log_url_env`");
        // The replay that follows needs a deed.
        db.gist("SELECT 1");
    });
}
