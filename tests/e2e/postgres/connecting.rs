//! Addresses, TLS and logging in.

use super::{ORDERS, PROVEN, on_each_version, result};
use crate::support::gist;

#[test]
fn tls_is_used_and_checked_as_sslmode_asks() {
    on_each_version(ORDERS, |db| {
        let [ours, stranger] =
            [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
        db.cluster.write("data/server.crt", &ours.cert.pem()).unwrap();
        db.cluster.write("data/server.key", &ours.signing_key.serialize_pem()).unwrap();
        db.cluster.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256").unwrap();
        db.execute("ALTER SYSTEM SET ssl = on");
        db.cluster.crash();
        db.cluster.resume().unwrap();
        db.project.write("ours.pem", ours.cert.pem());
        db.project.write("stranger.pem", stranger.cert.pem());
        let refused = "UNVERIFIABLE L2 NO_EFFECT nothing_bound";
        for (options, expected) in [
            ("", PROVEN),
            ("sslmode=verify-full&sslrootcert=ours.pem", PROVEN),
            ("sslmode=verify-full&sslrootcert=stranger.pem", refused),
            ("sslmode=disable", refused),
        ] {
            let mut command = db.command("sql", "");
            command
                .arg("UPDATE orders SET status = repeat('x', 500); SELECT * FROM orders")
                .env("DATABASE_URL", format!("{}?{options}", db.url()));
            assert_eq!(gist(&result(command.spawn().unwrap())), expected, "{options}");
        }
    });
}
