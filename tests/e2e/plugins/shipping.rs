//! `plugin sign`, `push`, `install`, `update` and `list`, with a real registry.

use super::example;
use crate::support::{Authority, Daemon, Output, Project, Reply, Server, VERIFIED, prepared};
use attestor_sandbox::sha256_hex;
use base64::Engine;
use serde_json::{Value, json};
use std::fs;

/// `ada`, with `the-password`.
const USERS: &str = "ada:$2b$04$RpUAhh6ekIjB7WudycQz7uZzi3/ogppvPu5iY9Kuq5rglkeqTAhEq\n";
const WITH_LOGIN: &str = "auth: {htpasswd: {realm: test, path: users}}";
const URL: &str = "--url http://127.0.0.1:1";

pub struct Registry {
    pub host: String,
    daemon: Daemon,
}

impl Registry {
    /// `http` and `more` are parts of its configuration.
    pub fn start(http: &str, more: &str, files: &[(&str, &str)]) -> Self {
        let settings = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '127.0.0.1:{{PORT}}', {http}}}\n{more}\n"
        );
        let files = [&[("config.yml", settings.as_str()), ("users", USERS)], files].concat();
        let daemon = Daemon::start(
            &prepared("ATTESTOR_TEST_REGISTRY"),
            r#"exec "$0" serve config.yml"#,
            &files,
        );
        Self { host: format!("127.0.0.1:{}", daemon.port), daemon }
    }

    fn reference(&self, tag: &str) -> String {
        format!("oci://{}/ada/tickets:{tag}", self.host)
    }

    fn blob(&self, digest: &str) -> std::path::PathBuf {
        let digest = digest.trim_start_matches("sha256:");
        self.daemon.path(&format!("data/docker/registry/v2/blobs/sha256/{digest:.2}/{digest}/data"))
    }

    /// As `docker login` stores it.
    fn log_in(&self, project: &Project, login: &str) {
        let auth = base64::engine::general_purpose::STANDARD.encode(login);
        fs::create_dir_all(project.path("../home/.docker")).unwrap();
        project.write(
            "../home/.docker/config.json",
            json!({"auths": {&self.host: {"auth": auth}}}).to_string(),
        );
    }
}

fn close() -> Value {
    json!({"verb": "close_ticket", "target": "desk", "arguments": {"id": 7}, "report": {"outcome": "success"}})
}

/// For a built scaffold.
pub fn is_pushed_installed_and_used_with_the_registry_gone(author: &Project, tickets: &Server) {
    for login in ["", WITH_LOGIN] {
        let (registry, user) = (Registry::start("", login, &[]), Project::empty());
        if !login.is_empty() {
            [author, &user].iter().for_each(|project| registry.log_in(project, "ada:the-password"));
        }
        author
            .run(&format!("plugin push {}", registry.reference("1")))
            .expect(0, "attestor plugin install oci://");
        let install = format!(
            "plugin install {} --target desk --url {}",
            registry.reference("1"),
            tickets.url
        );
        user.run(&install).expect(0, "http, granted by").expect(0, "Installed tickets 0.1.0");
        drop(registry);
        assert_eq!(user.gist(&close()), VERIFIED);
        user.run("plugin list").expect(0, "tickets 0.1.0");
        fs::remove_dir_all(user.path("plugins")).unwrap();
        user.assert_verifies_and_replays();
    }
}

#[test]
fn the_artifact_has_the_standard_layout_and_an_altered_blob_is_refused() {
    let (registry, author, user) =
        (Registry::start("", "", &[]), example("graphql-tickets"), Project::empty());
    let pushed = author.run(&format!("plugin push --json {}", registry.reference("1"))).json();
    let read = |digest: &Value| -> Value {
        serde_json::from_slice(&fs::read(registry.blob(digest.as_str().unwrap())).unwrap()).unwrap()
    };
    let (manifest, digest) = (read(&pushed["manifest"]), pushed["sha256"].as_str().unwrap());
    let (config, layer) = (read(&manifest["config"]["digest"]), &manifest["layers"][0]);
    assert_eq!(
        json!([
            manifest["config"]["mediaType"],
            layer["mediaType"],
            config["architecture"],
            config["os"],
            config["layerDigests"],
            config["component"]["exports"]
        ]),
        json!([
            "application/vnd.wasm.config.v0+json",
            "application/wasm",
            "wasm",
            "wasip2",
            [format!("sha256:{digest}")],
            ["attestor:api/observer@0.1.0"]
        ])
    );

    let by_digest =
        format!("oci://{}/ada/tickets@{}", registry.host, pushed["manifest"].as_str().unwrap());
    Project::empty()
        .run(&format!("plugin install {by_digest} --target desk {URL}"))
        .expect(0, "Installed");
    let install =
        |tag| user.run(&format!("plugin install {} --target desk {URL}", registry.reference(tag)));
    install("2").expect(2, "has no such name or tag");
    let mut wasm = fs::read(registry.blob(digest)).unwrap();
    wasm[1000] ^= 1;
    fs::write(registry.blob(digest), wasm).unwrap();
    install("1").expect(2, "altered blob");
    assert!(user.bytes_below("").is_empty());
}

#[test]
fn a_moved_tag_and_a_grown_capability_wait_for_consent() {
    let (registry, author) = (Registry::start("", "", &[]), example("graphql-tickets"));
    let (reference, comment) = (
        registry.reference("1"),
        "# Ours.\n[targets.other] # Kept.\nconnector = \"rest\"\nurl = 'http://127.0.0.1:2'\n",
    );
    let user = Project::new(comment);
    author.run(&format!("plugin push {reference}")).expect(0, "Pushed");
    user.run(&format!("plugin install {reference} --target desk"))
        .expect(2, "it wants what [targets.desk] does not grant; add --url");
    user.run(&format!("plugin install {reference} --target other {URL}"))
        .expect(2, "has `rest` already");
    user.run(&format!("plugin install {reference} --check desk")).expect(2, "it is a connector");
    let install = format!("plugin install {reference} --target desk {URL}");
    user.at_terminal(&install, "n\n").expect(2, "nothing was installed");
    assert_eq!(user.bytes_below(""), comment.as_bytes());
    user.at_terminal(&install, "y\n").expect(0, "Installed");
    assert!(user.read("attestor.toml").starts_with(comment));
    user.run("plugin update").expect(0, "is up to date");

    // A fresh clone has the table, and not the file.
    fs::remove_dir_all(user.path("plugins")).unwrap();
    user.run("plugin list").expect(1, "attestor plugin install");
    user.run("plugin install").expect(0, "Fetched");
    let installed = user.bytes_below("");

    author.install("kit-probe");
    author.run(&format!("plugin push {reference} kit-probe.wasm")).expect(0, "the tag has moved");
    user.run(&install).expect(2, "the tag has moved");
    user.run("plugin update")
        .expect(2, "+ wants header:range")
        .expect(2, "it wants a new capability");
    user.at_terminal("plugin update", "\n").expect(2, "it wants a new capability");
    let allow = "plugin update desk --allow grpc --allow header:range --allow header:x-vendor --allow origin:second";
    user.run(allow).expect(2, r#"--set 'request_headers=["range", "x-vendor"]'"#);
    assert_eq!(user.bytes_below(""), installed);
    let grants = r#"--set read_methods=["a.B/C"] --set request_headers=["range","x-vendor"] --set origins.second.url=http://127.0.0.1:3"#;
    user.run(&format!("{allow} {grants}")).expect(0, "Installed probe 1.0.0");
    assert_eq!(fs::read_dir(user.path("plugins")).unwrap().count(), 1);
    assert!(user.read("attestor.toml").starts_with(comment));

    author.run(&format!("plugin push {reference}")).expect(0, "the tag has moved");
    fs::remove_dir_all(user.path("plugins")).unwrap();
    user.run("plugin install").expect(2, "the tag has moved");
}

#[test]
fn only_the_pinned_signer_is_taken() {
    let (registry, user) = (Registry::start("", "", &[]), Project::empty());
    let [author, stranger] = [(); 2].map(|()| example("graphql-tickets"));
    let (reference, bare) =
        (registry.reference("1"), fs::read(author.path("graphql-tickets.wasm")).unwrap());
    let sign = |project: &Project| {
        project.run("plugin sign --json").json()["signer"].as_str().unwrap().to_owned()
    };
    let push = |project: &Project| {
        project.run(&format!("plugin push {reference}")).expect(0, "Pushed");
    };
    let install =
        |flags: &str| user.run(&format!("plugin install {reference} --target desk {URL}{flags}"));
    let key = sign(&author);
    assert_eq!(sign(&author), key);
    author.run("plugin test").expect(0, "0 failed");

    push(&stranger);
    install(&format!(" --signer {key}")).expect(2, "it is not signed");
    let other = sign(&stranger);
    push(&stranger);
    install(&format!(" --signer {key}")).expect(2, &format!("wrong signer: {other} signed it"));
    push(&author);
    install(&format!(" --sha256 {}", sha256_hex(&bare)))
        .expect(2, "not the one that --sha256 gives");
    // The first signer is pinned even if nobody asks.
    install("").expect(0, &key);
    push(&stranger);
    user.run("plugin update").expect(2, "wrong signer");
    user.run(&format!("plugin update --signer {other}")).expect(0, &format!("- signer {key}"));

    user.replace("attestor.toml", &other, &key);
    user.run("doctor").expect(1, "wrong signer");
    let signed = fs::read(author.path("graphql-tickets.wasm")).unwrap();
    // An empty custom section changes the bytes, and leaves a component.
    author.write("altered.wasm", [&bare, [0, 1, 0].as_slice(), &signed[bare.len()..]].concat());
    author.run("plugin inspect altered.wasm").expect(2, "altered after it was signed");
}

#[test]
fn a_login_is_dockers_and_goes_over_https_to_a_trusted_registry() {
    let authority = Authority::new();
    let (certificate, key) = authority.issue("127.0.0.1");
    let (certificate, key) = (certificate.pem(), key.serialize_pem());
    let registry = Registry::start(
        "tls: {certificate: cert.pem, key: key.pem}",
        WITH_LOGIN,
        &[("cert.pem", &certificate), ("key.pem", &key)],
    );
    let author = example("graphql-tickets").with_variable("SSL_CERT_FILE", "ca.pem");
    let push = || author.run(&format!("plugin push {}", registry.reference("1")));
    author.write("ca.pem", Authority::new().pem());
    push().expect(2, "certificate");
    author.write("ca.pem", authority.pem());
    push().expect(2, "wants a login, and Docker's configuration gives none; run `docker login");
    registry.log_in(&author, "ada:a-wrong-one");
    assert!(!push().expect(2, "did not take that of `ada`").text().contains("a-wrong-one"));

    author.write(
        "docker-credential-test",
        "#!/bin/sh\nread -r server\necho '{\"Username\": \"ada\", \"Secret\": \"the-password\"}'\n",
    );
    assert!(
        author.program("chmod").args(["+x", "docker-credential-test"]).status().unwrap().success()
    );
    author.write("../home/.docker/config.json", r#"{"credsStore": "test"}"#);
    let mut with_helper = author.command(&format!("plugin push {}", registry.reference("1")));
    Output::from(with_helper.env("PATH", author.path("")).output().unwrap()).expect(0, "Pushed");
}

#[test]
fn a_check_installs_from_an_https_url_or_a_file() {
    let (authority, author) = (Authority::new(), example("check-cost"));
    let wasm = fs::read(author.path("check-cost.wasm")).unwrap();
    let server = Server::start_tls(authority.server("127.0.0.1"), move |request, _| match request
        .path
        .as_str()
    {
        "/latest" => Reply::with(302, "location: /cost.wasm\r\n", ""),
        "/plain" => Reply::with(302, "location: http://host.invalid/cost.wasm\r\n", ""),
        "/page" => Reply::new(200, "<html>"),
        _ => {
            let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", wasm.len());
            let reply = [head.as_bytes(), &wasm].concat();
            Reply::raw(move |out| out.write_all(&reply))
        }
    });
    let user = Project::empty().with_variable("SSL_CERT_FILE", "../ca.pem");
    user.write("../ca.pem", authority.pem());
    let install =
        |source: &str, flags: &str| user.run(&format!("plugin install {source} --check {flags}"));
    install(&format!("{}/plain", server.url), "cost")
        .expect(2, "plain HTTP, which is allowed only on loopback");
    install(&format!("{}/page", server.url), "cost").expect(2, "not a WebAssembly component");
    install(&format!("{}/latest", server.url), "cost").expect(2, "limit_cents");
    assert!(user.bytes_below("").is_empty());
    install(&format!("{}/latest", server.url), "cost --set with.limit_cents=5")
        .expect(0, "checks = [\"cost\"]");
    install(author.path("check-cost.wasm").to_str().unwrap(), "a.b --set with.limit_cents=6")
        .expect(0, "Installed");
    user.run("plugin update cost --set with.limit_cents=7").expect(0, "+ with.limit_cents=7");
    user.run("plugin update cost --set token_env=ghp_0123456789abcdefABCDEF")
        .expect(2, "not its value");
    assert!(user.program("chmod").args(["444", "attestor.toml"]).status().unwrap().success());
    user.run("plugin update cost --set with.limit_cents=8").expect(2, "read-only");
    let listed = user.run("plugin list --json").lines();
    assert_eq!(Vec::from_iter(listed.iter().map(|it| &it["name"])), ["a.b", "cost"]);
    assert_eq!(listed[0]["file"], listed[1]["file"]);
}
