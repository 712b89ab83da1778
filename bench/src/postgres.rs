//! What the relay costs: for a tagged write up to its verdict, and for traffic that it only passes on.

use crate::measure::{Target, compare, medians, output, time};
use crate::project::{Project, Service, prepared};
use anyhow::{Context, Result, ensure};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::json;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const CONFIG: &str =
    "[targets.db]\nconnector = \"postgres\"\nurl_env = \"DATABASE_URL\"\nrelay = \"127.0.0.1:0\"\n";

pub const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, status text);
    INSERT INTO orders SELECT id, 'paid' FROM generate_series(0, 9999) id";

pub const PACE: Duration = Duration::from_millis(10);

/// A durable server, with the service's relay in front of it.
pub struct Stack {
    pub service: Service,
    pub cluster: Cluster,
    programs: PathBuf,
    pub project: Project,
}

impl Stack {
    /// With more of a configuration, and more of a schema.
    pub fn start(config: &str, schema: &str) -> Result<Self> {
        let programs = programs()?;
        let (cluster, project) =
            (Cluster::start(&programs, "fsync = on")?, Project::new(&[CONFIG, config].concat())?);
        let url = cluster.url("postgres");
        connect(&url)?.execute(&format!("{ORDERS}; {schema}"))?;
        output(project.command("pg init --target db --apply")?.env("DATABASE_URL", &url))?;
        let service =
            Service::start(project.command(Service::ARGUMENTS)?.env("DATABASE_URL", &url))?;
        Ok(Self { service, cluster, programs, project })
    }

    pub fn relay_url(&self, target: &str) -> Result<String> {
        url_at(&self.cluster, self.service.address(&format!("/relays/{target}"))?)
    }

    fn pgbench(&self, arguments: &str, url: &str) -> Command {
        let mut command = Command::new(self.programs.join("pgbench"));
        command.args(arguments.split(' ')).arg(url);
        command
    }
}

/// The URL of the database through another host and port.
fn url_at(cluster: &Cluster, address: &str) -> Result<String> {
    let direct = cluster.url("postgres");
    Ok(format!("{}@{address}/postgres", direct.split_once('@').context("no user")?.0))
}

pub fn programs() -> Result<PathBuf> {
    let newest = std::env::split_paths(&prepared("ATTESTOR_BENCH_POSTGRES")?).last();
    newest.context("there is no Postgres")
}

pub fn connect(url: &str) -> Result<Connection> {
    Ok(Connection::open(&Address::parse(url)?, Duration::from_secs(60))?)
}

pub fn verdict() -> Result<()> {
    let stack = Stack::start("", "")?;
    let mut direct = connect(&stack.cluster.url("postgres"))?;
    let mut relayed = connect(&stack.relay_url("db")?)?;
    let mut api = stack.service.connect()?;
    let update = |id: usize| format!("UPDATE orders SET status = 'shipped' WHERE id = {id}");
    let [to_verdict, with_opening, bare] = medians(1000, |round| {
        let started = Instant::now();
        let bare = time(|| Ok(direct.execute(&update(5000 + round)).map(drop)?))?;
        let action = json!({"id": round.to_string(), "verb": "ship", "target": "db"}).to_string();
        let opening = time(|| api.ask("POST", "/v1/attempts", &action).map(drop))?;
        let to_verdict = time(|| {
            relayed.execute(&format!("{} /*attestor_action='{round}'*/", update(round)))?;
            let path = format!("/v1/attempts/{round}/report");
            let answer = api.ask("POST", &path, r#"{"outcome": "success"}"#)?;
            ensure!(answer.contains(r#""verdict":"VERIFIED","level":"L2""#), "{answer}");
            Ok(())
        })?;
        std::thread::sleep(PACE.saturating_sub(started.elapsed()));
        Ok([to_verdict, opening + to_verdict, bare])
    })?;
    let baseline = ("the bare autocommit UPDATE", bare);
    let work = "A one-row UPDATE to its sealed L2 verdict, at 100 a second";
    compare((work, to_verdict), baseline, Target::AtMost(6.0));
    compare(("The same, with opening its attempt", with_opening), baseline, Target::None);
    Ok(())
}

pub fn probes() -> Result<()> {
    let programs = programs()?;
    let start = |tables: usize| {
        let (cluster, project) = (Cluster::start(&programs, "")?, Project::new(CONFIG)?);
        let mut direct = connect(&cluster.url("postgres"))?;
        direct.execute(ORDERS)?;
        for table in 0..tables {
            direct
                .execute(&format!("CREATE TABLE other_{table} (id int PRIMARY KEY, note text)"))?;
        }
        output(
            project
                .command("pg init --target db --apply")?
                .env("DATABASE_URL", cluster.url("postgres")),
        )?;
        direct.execute("VACUUM ANALYZE")?;
        Ok::<_, anyhow::Error>((cluster, project))
    };
    let (alone, crowded) = (start(0)?, start(6000)?);
    let mut script = tempfile::NamedTempFile::new()?;
    script.write_all(b"UPDATE orders SET status = 'shipped' WHERE id = 1")?;
    let updates = |(cluster, project): &(Cluster, Project)| {
        let mut run = project.command("run --target db --")?;
        run.env("DATABASE_URL", cluster.url("postgres")).arg(programs.join("pgbench"));
        let started = Instant::now();
        let printed = output(run.args(["--no-vacuum", "-t", "100", "-f"]).arg(script.path()))?;
        Ok::<_, anyhow::Error>((per_transaction(&printed)? * 100, started.elapsed()))
    };
    let [beside_many, beside_none, whole_beside_many, whole_beside_none] = medians(15, |_| {
        let ((many, whole_many), (none, whole_none)) = (updates(&crowded)?, updates(&alone)?);
        Ok([many, none, whole_many, whole_none])
    })?;
    let work = "100 UPDATEs with their probes, beside 6,000 tables";
    compare((work, beside_many), ("the same beside none", beside_none), Target::AtMost(1.5));
    let work = "The whole `attestor run` of them, to its verdict";
    compare((work, whole_beside_many), ("the same beside none", whole_beside_none), Target::None);
    Ok(())
}

/// From what pgbench printed.
pub fn per_transaction(printed: &str) -> Result<Duration> {
    let rate = printed.lines().find_map(|it| it.strip_prefix("tps = ")?.split(' ').next());
    let rate: f64 = rate.context("pgbench printed no rate")?.parse()?;
    Ok(Duration::from_secs_f64(rate.recip()))
}

pub fn relay() -> Result<()> {
    let stack = Stack::start("", "")?;
    let direct = stack.cluster.url("postgres");
    ensure!(stack.pgbench("--initialize", &direct).stderr(Stdio::null()).status()?.success());
    let (relayed, forwarded) = (stack.relay_url("db")?, start_forwarder(&stack.cluster)?);
    let reads = |url: &str| {
        per_transaction(&output(
            &mut stack.pgbench("--select-only --no-vacuum -c 8 -j 2 -T 3", url),
        )?)
    };
    let [ours, theirs] = medians(5, |_| Ok([reads(&relayed)?, reads(&forwarded)?]))?;
    let work = "A transaction of untagged read-only pgbench, through the relay";
    compare((work, ours), ("a plain TCP forwarder", theirs), Target::AtLeast(0.9));
    Ok(())
}

/// Returns the URL of the database through it.
pub fn start_forwarder(cluster: &Cluster) -> Result<String> {
    fn pump(mut from: TcpStream, mut to: TcpStream) -> std::io::Result<()> {
        to.set_nodelay(true)?;
        let mut buffer = vec![0; 64 << 10];
        while let Some(bytes @ [_, ..]) =
            from.read(&mut buffer).map(|length| buffer.get(..length))?
        {
            to.write_all(bytes)?;
        }
        to.shutdown(Shutdown::Write)
    }
    let direct = cluster.url("postgres");
    let server = direct.split(['@', '/']).nth(3).context("no host")?.to_owned();
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    std::thread::spawn(move || {
        listener.incoming().try_for_each(|client| {
            let (client, server) = (client?, TcpStream::connect(&server)?);
            for (from, to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
                std::thread::spawn(move || pump(from, to));
            }
            Ok::<_, std::io::Error>(())
        })
    });
    url_at(cluster, &address)
}
