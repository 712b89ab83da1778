use crate::support::{Orders, Project, Reply, Server, VERIFIED, orders_config, update};

#[test]
fn a_mistake_is_named_with_its_file_line_and_fix_before_anything_is_made() {
    let target = |line: &str| orders_config("http://127.0.0.1:1", line, "");
    let rule = |line: &str| orders_config("http://127.0.0.1:1", "", line);
    for (config, complaint) in [
        ("[target.orders]".to_owned(), "1: unknown key `target`; did you mean `targets`?"),
        ("[targets.a]\nverify = L1".to_owned(), "2: "),
        ("[rules]\nid = \"a\"".to_owned(), "1: each rule starts with `[[rules]]`"),
        ("[targets.a]\nurl = \"http://127.0.0.1:1\"".to_owned(), "2: `url` is for a connector"),
        (
            "[targets.a]\nconnector = \"reste\"".to_owned(),
            "2: there is no connector `reste`; did you mean `rest`?",
        ),
        (target("token = \"abc\""), "4: unknown key `token`; did you mean `token_env`?"),
        (
            target("token_env = \"sk-abc-123\""),
            "4: `token_env` takes the name of an environment variable",
        ),
        (target("headers.Authorization = \"Bearer abc\""), "4: a secret comes from a variable"),
        (target("timeout = 5"), "4: `timeout` must be a time with its unit"),
        (target("limits.fule = 5"), "4: unknown key `fule`; did you mean `fuel`?"),
        (target("with.x = 1"), "4: unknown key `x`"),
        (orders_config("127.0.0.1:1", "", ""), "3: the URL must start with http:// or https://"),
        (
            orders_config("http://bot:sk-abc-123@127.0.0.1:1", "", ""),
            "3: the URL must not hold a user or password",
        ),
        (rule("verify = \"L3\""), "11: `verify` must be one of L0, L1, L2, not \"L3\""),
        (rule("checks = [\"cost\"]"), "11: there is no check `cost`"),
        (rule("with.atempts = 2"), "11: unknown key `atempts`; did you mean `attempts`?"),
        (
            rule("[[rules]]\ntarget = \"order\"\nverb = \"v\""),
            "12: there is no target `order`; did you mean `orders`?",
        ),
        (rule("[[rules]]\ntarget = \"orders\""), "11: `verb` is missing"),
        (
            rule("[[rules]]\nid = \"update\"\ntarget = \"orders\"\nverb = \"v\""),
            "12: an earlier rule also has the id `update`",
        ),
        (
            rule("").replace("{arguments.status}", "{output.status}"),
            "10: an expected value cannot use {output.status}",
        ),
    ] {
        let project = Project::new(&config);
        let output = project.check_all(&[update(1, "shipped", "success")]);
        assert!(
            !output
                .expect(2, &format!("error: attestor.toml:{complaint}"))
                .stderr
                .contains("sk-abc")
        );
        assert!(!project.path(".attestor").exists());
    }
}

#[test]
fn a_token_in_place_of_its_variable_is_not_printed() {
    let config =
        orders_config("http://127.0.0.1:1", "token_env = \"ghp_abcDEF0123456789abcDEF\"", "");
    let output = Project::new(&config).check_all(&[update(1, "shipped", "success")]);
    assert!(!output.stderr.contains("ghp_"), "{output:#?}");
    output.expect(2, "give the variable's name");
}

#[test]
fn a_mistyped_flag_is_not_run_as_sql() {
    let project = Project::new("[targets.db]");
    project.run("sql --target db --jsn").expect(2, "there is no flag `--jsn`");
    assert!(!project.path(".attestor").exists());
}

#[test]
fn a_pasted_character_that_passes_for_ascii_is_named() {
    for (line, name) in [
        ("verify\u{a0}= \"L0\"", "a special space (U+00A0)"),
        ("verify =\u{a0}\"L0\"", "a special space (U+00A0)"),
        ("\u{3000}verify = \"L0\"", "a special space (U+3000)"),
        ("verify = \u{201c}L0\u{201d}", "a curly quote (U+201C)"),
        ("verify = \"L0\"\u{200b}", "an invisible character (U+200B)"),
    ] {
        Project::new(&format!("[targets.a]\n{line}\n")).run("log list").expect(2, name);
    }
}

#[test]
fn numbers_in_a_rule_keep_every_digit() {
    let server = Server::start(|_, _| {
        Reply::new(
            200,
            r#"{"status": "shipped", "n": [123456789012345678901, 0.10000000000000000001, 255]}"#,
        )
    });
    for (numbers, verdict) in [
        ("123_456_789_012_345_678_901, 0.10000000000000000001, 0xff", "VERIFIED"),
        ("123456789012345678901, 0.1, 255", "MISMATCH"),
    ] {
        let config = orders_config(&server.url, "", "")
            .replace("{ status", &format!("{{ n = [{numbers}], status"));
        assert_eq!(
            Project::new(&config).check(&update(1, "shipped", "success"))["verdict"],
            verdict
        );
    }
}

#[test]
fn state_is_kept_beside_the_configuration() {
    let orders = Orders::start();
    let project = Project::empty().with_variable("ORDERS_URL", &orders.server.url);
    project.feed("check - --config other/a.toml", "").expect(2, "other/a.toml: No such file");
    std::fs::create_dir(project.path("other")).unwrap();
    project.write(
        "other/a.toml",
        orders_config("ORDERS_URL", "headers.X-Tenant = \"7\"", "").replace("url =", "url_env ="),
    );
    assert_eq!(
        project
            .feed(
                "--config other/a.toml check - --json",
                update(1, "shipped", "success").to_string()
            )
            .gists(),
        [VERIFIED]
    );
    assert!(project.path("other/.attestor").exists() && !project.path(".attestor").exists());
    assert_eq!(orders.server.requests()[0].headers["x-tenant"], "7");
}

#[test]
fn init_never_overwrites() {
    let project = Project::new("# mine");
    project.run("init").expect(2, "already exists");
    assert_eq!(project.read("attestor.toml"), "# mine");
}

#[test]
fn doctor_names_each_trouble_with_its_fix() {
    let server = Server::start(|_, _| Reply::new(401, ""));
    let shadowed = "[[rules]]\nid = \"second\"\ntarget = \"orders\"\nverb = \"update_order\"\n[targets.bare]\nverify = \"L1\"";
    let project = Project::new(&orders_config(&server.url, "", shadowed));
    let output = project.run("doctor");
    for fix in [
        "give the target a credential with `token_env`",
        "needs a `connector`",
        "the rule `update` above it matches first",
    ] {
        output.expect(1, fix);
    }
    assert_eq!(project.run("doctor --json").json()["checks"][0]["status"], "passed");
    assert!(!project.path(".attestor").exists());
}
