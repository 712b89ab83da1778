//! Addresses, TLS and logging in.

use super::{Db, ORDERS, PROVEN, on_each_version, result};
use crate::support::{Output, gist, prepared};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{Decode, EncodePem};

const REFUSED: &str = "UNVERIFIABLE L2 NO_EFFECT nothing_bound";

#[test]
fn tls_is_used_and_checked_as_sslmode_asks() {
    on_each_version(ORDERS, |db| {
        let [ours, stranger] =
            [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
        db.require_tls(
            &ours.cert.pem(),
            &ours.signing_key,
            "hostssl all all 127.0.0.1/32 scram-sha-256",
        );
        db.project.write("ours.pem", ours.cert.pem());
        db.project.write("stranger.pem", stranger.cert.pem());
        for (options, expected) in [
            ("", PROVEN),
            ("sslmode=verify-full&sslrootcert=ours.pem", PROVEN),
            ("sslmode=verify-full&sslrootcert=stranger.pem", REFUSED),
            ("sslmode=disable", REFUSED),
        ] {
            let mut command = db.command("sql", "");
            command
                .arg("UPDATE orders SET status = repeat('x', 500); SELECT * FROM orders")
                .env("DATABASE_URL", format!("{}?{options}", db.url()));
            assert_eq!(gist(&result(command.spawn().unwrap())), expected, "{options}");
        }
    });
}

impl Db {
    fn require_tls(&mut self, certificate: &str, key: &KeyPair, hba: &str) {
        self.cluster.write("data/server.crt", certificate).unwrap();
        self.cluster.write("data/server.key", &key.serialize_pem()).unwrap();
        self.execute("ALTER SYSTEM SET ssl = on");
        self.cluster.write("data/pg_hba.conf", hba).unwrap();
        self.cluster.crash();
        self.cluster.resume().unwrap();
    }

    fn gist_at(&self, url: &str) -> String {
        let mut command = self.command("sql", "");
        command.arg("UPDATE orders SET total = 1 WHERE id = 1").env("DATABASE_URL", url);
        gist(&result(command.spawn().unwrap()))
    }
}

/// As `openssl x509 -req` makes it. Nothing checks its signature.
fn as_version_1(certificate: &rcgen::Certificate) -> String {
    let mut parsed = x509_cert::Certificate::from_der(certificate.der()).unwrap();
    (parsed.tbs_certificate.version, parsed.tbs_certificate.extensions) =
        (x509_cert::Version::V1, None);
    parsed.to_pem(LineEnding::LF).unwrap()
}

#[test]
fn what_psql_takes_is_taken() {
    on_each_version(ORDERS, |db| {
        let url = db.url();
        let [password, port] = [2, 4]
            .map(|at| url.split([':', '@', '/']).filter(|it| !it.is_empty()).nth(at).unwrap());
        // It hangs up on everyone.
        let broken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let hosts = url.replace('@', &format!("@{},", broken.local_addr().unwrap()));
        std::thread::spawn(move || broken.incoming().for_each(drop));
        for (url, expected) in [
            (format!("host=127.0.0.1 port={port} user=postgres password='{password}'"), PROVEN),
            (url.replace("postgres://", "postgresql+asyncpg://"), PROVEN),
            (format!("{hosts}?target_session_attrs=read-write"), PROVEN),
            (format!("{hosts}?target_session_attrs=standby"), REFUSED),
            (format!("{url}?ssl=true"), REFUSED),
            (format!("{url}?ssl=true&sslmode=prefer"), REFUSED),
            (format!("{url}?channel_binding=require"), REFUSED),
        ] {
            assert_eq!(db.gist_at(&url), expected, "{url}");
        }

        let (authority_key, client_key) =
            (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let (mut authority, mut client) =
            (CertificateParams::default(), CertificateParams::default());
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        client.distinguished_name.push(DnType::CommonName, "agent");
        db.cluster
            .write("data/root.crt", &authority.self_signed(&authority_key).unwrap().pem())
            .unwrap();
        let client = client.signed_by(&client_key, &Issuer::new(authority, authority_key)).unwrap();
        db.project.write("agent.crt", client.pem());
        db.project.write("agent.key", client_key.serialize_pem());
        db.execute("ALTER SYSTEM SET ssl_ca_file = 'root.crt'");
        db.execute("CREATE ROLE agent LOGIN SUPERUSER");
        let server = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let hba = "hostssl all agent 127.0.0.1/32 cert\nhostssl all all 127.0.0.1/32 scram-sha-256";
        db.require_tls(&as_version_1(&server.cert), &server.signing_key, hba);
        let (agent, files) = (db.url_of("agent"), "sslcert=agent.crt&sslkey=agent.key");
        for (url, expected) in [
            (format!("{url}?ssl=true"), PROVEN),
            (format!("{url}?sslmode=require&channel_binding=require"), PROVEN),
            (format!("{agent}?{files}"), PROVEN),
            (format!("{agent}?{files}&channel_binding=require"), REFUSED),
            (agent, REFUSED),
        ] {
            assert_eq!(db.gist_at(&url), expected, "{url}");
        }
    });
}

#[test]
fn a_drivers_own_parameters_reach_it() {
    let tenant = "CREATE SCHEMA tenant; CREATE TABLE tenant.orders (LIKE orders INCLUDING ALL); INSERT INTO tenant.orders VALUES (1, 'paid');";
    on_each_version(&[ORDERS, tenant].concat(), |db| {
        let program = "const sql = require('postgres').default(process.env.DATABASE_URL);
            sql`UPDATE orders SET status = ${'shipped'} WHERE id = ${1}`.then(() => sql.end())";
        let mut command = db.command("run", "");
        command.env("DATABASE_URL", db.url() + "?search_path=tenant");
        command.env("NODE_PATH", prepared("ATTESTOR_TEST_NODE_MODULES"));
        let found = result(command.args(["--", "node", "-e", program]).spawn().unwrap());
        assert_eq!(
            (gist(&found).as_str(), &found["summary"]),
            (PROVEN, &"Postgres updated 1 row in tenant.orders.".into())
        );

        assert_eq!(db.gist_at(&(db.url() + "?schema=tenant")), PROVEN);
        let first =
            |table| db.execute(&format!("SELECT status || total FROM {table} WHERE id = 1"));
        assert_eq!([first("tenant.orders"), first("public.orders")], ["shipped1", "paid0"]);
    });
}

#[test]
fn sql_loads_what_pg_dump_wrote() {
    on_each_version("", |db| {
        db.execute("CREATE DATABASE source");
        let source = db.cluster.url("source");
        let tables = "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE people (id serial PRIMARY KEY, name text, mood mood); CREATE INDEX ON people (name);
            INSERT INTO people (name) VALUES (E'\\\\restrict a'), ('b'); CREATE VIEW named AS SELECT name FROM people";
        let run = |program: &str, arguments: &[&str]| {
            let mut command = db.project.program(db.programs.join(program));
            Output::from(command.args(arguments).arg(&source).output().unwrap())
                .expect(0, "")
                .stdout
                .clone()
        };
        run("psql", &["-Xc", tables]);
        let dump = run("pg_dump", &[]);
        assert!(dump.contains("\n\\restrict "), "{dump}");
        db.project.write("dump.sql", dump);
        db.project
            .run("sql --target db -f dump.sql --id load --actor restorer")
            .expect(0, "Proven · Matches");
        assert_eq!(db.execute("SELECT string_agg(name, ',') FROM named"), "\\restrict a,b");
        assert_eq!(db.project.run("log show load --json").json()["leaf"]["actor"], "restorer");

        db.project.write("other.sql", "\\connect source\nDELETE FROM people;");
        db.project.run("sql --target db -f other.sql").expect(3, "\\connect is a command of psql");
        db.project.write("fails.sql", "INSERT INTO people (id) VALUES (1)");
        db.project.run("sql --target db -f fails.sql").expect(4, "– Proven · Did not go through");
    });
}
