//! A throwaway cluster on loopback, for the demo and for tests.

use crate::Error;
use attestor_common::random_hex;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Postgres refuses to run as root. This is `nobody`.
const UNPRIVILEGED: u32 = 65_534;

/// Stops the server once its input closes, which also happens if this process is killed.
const WATCHDOG: &str = r#""$0/postgres" -D data 2>>log </dev/null & read -r mode; kill -"${mode:-QUIT}" $!; wait; [ -n "$mode" ] || rm -rf "$PWD""#;

pub struct Cluster {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    password: String,
    watchdog: Option<Child>,
}

impl Cluster {
    /// The folder of an installed server's programs: on `PATH`, or where Debian keeps them.
    pub fn installed() -> Option<PathBuf> {
        let mut versions: Vec<_> = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path().join("bin"))
            .collect();
        versions.sort();
        let on_path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&on_path)
            .chain(versions.into_iter().rev())
            .find(|folder| folder.join("initdb").is_file() && folder.join("postgres").is_file())
    }

    /// `settings` are more lines for postgresql.conf.
    pub fn start(programs: &Path, settings: &str) -> Result<Self, Error> {
        Self::make(programs)?.serve(settings)
    }

    /// One that never runs, to be copied. Its files go when this process does, even if it is never dropped.
    pub fn template(programs: &Path) -> Result<Self, Error> {
        let mut template = Self::make(programs)?;
        let mut shell = template.command("/bin/sh")?;
        shell.args(["-c", r#"read -r _; rm -rf "$PWD""#]).process_group(0);
        template.watchdog =
            Some(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        Ok(template)
    }

    fn make(programs: &Path) -> Result<Self, Error> {
        let cluster = Self::empty(programs, random_hex()?)?;
        cluster.write("password", &cluster.password)?;
        let arguments =
            "-D data -U postgres -A scram-sha-256 --pwfile=password -E UTF8 --locale=C --no-sync";
        succeed(cluster.command(programs.join("initdb"))?.args(arguments.split(' ')))?;
        Ok(cluster)
    }

    /// Starts a copy of a template, which takes a tenth of the work.
    pub fn start_copy(&self, settings: &str) -> Result<Self, Error> {
        let copy = Self::empty(&self.programs, self.password.clone())?;
        succeed(copy.command("cp")?.arg("-Rp").arg(self.folder.path().join("data")).arg("."))?;
        copy.serve(settings)
    }

    fn empty(programs: &Path, password: String) -> Result<Self, Error> {
        Ok(Self {
            programs: programs.to_owned(),
            folder: TempDir::new()?,
            port: 0,
            password,
            watchdog: None,
        })
    }

    fn serve(mut self, settings: &str) -> Result<Self, Error> {
        // Held until the server is about to start, so that nothing else takes the port.
        let reserved = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        self.port = reserved.local_addr()?.port();
        let ours = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\nwal_level = logical\nfsync = off\n{settings}\n",
            self.port
        );
        self.write("data/postgresql.auto.conf", &ours)?;
        drop(reserved);
        self.resume()?;
        Ok(self)
    }

    /// The superuser's.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// Writes a file that only the server can read. Its data is in `data/`.
    pub fn write(&self, name: &str, contents: &str) -> Result<(), Error> {
        let file = self.folder.path().join(name);
        fs::write(&file, contents)?;
        fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(std::os::unix::fs::chown(file, owner(), owner())?)
    }

    /// Stops the server as a crash would, and keeps its data.
    pub fn crash(&mut self) {
        if let Some(mut watchdog) = self.watchdog.take() {
            watchdog.stdin.take().map(|mut input| std::io::Write::write_all(&mut input, b"QUIT\n"));
            watchdog.wait().ok();
        }
    }

    /// Returns once the server takes connections.
    pub fn resume(&mut self) -> Result<(), Error> {
        let mut shell = self.command("/bin/sh")?;
        shell.args(["-c", WATCHDOG]).arg(&self.programs).process_group(0);
        self.watchdog =
            Some(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let (address, started) = (crate::Address::parse(&self.url("postgres"))?, Instant::now());
        while let Err(error) = crate::Connection::open(&address, Duration::from_secs(10)) {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            if started.elapsed() > Duration::from_secs(60) {
                return Err(Error::Protocol(format!(
                    "Postgres did not start ({error}): {}",
                    log.lines().last().unwrap_or_default()
                )));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Result<Command, Error> {
        std::os::unix::fs::chown(self.folder.path(), owner(), owner())?;
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("LC_ALL", "C")
            .current_dir(self.folder.path());
        if let Some(owner) = owner() {
            command.uid(owner).gid(owner);
        }
        Ok(command)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}

fn owner() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(UNPRIVILEGED)
}

fn succeed(command: &mut Command) -> Result<(), Error> {
    let output = command.output()?;
    let why = || {
        format!(
            "{} failed: {}",
            command.get_program().display(),
            String::from_utf8_lossy(&output.stderr).trim()
        )
    };
    output.status.success().then_some(()).ok_or_else(|| Error::Protocol(why()))
}
