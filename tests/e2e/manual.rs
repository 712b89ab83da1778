//! The manual says what the product does.

use crate::support::{CORE, Project, cache_home, repository};
use attestor_sandbox::{Sandbox, Wasm};
use std::fs;

/// `ATTESTOR_RENEW=1` writes the page anew.
#[test]
fn the_page_of_reason_codes_is_what_the_components_declare() {
    let sandbox = Sandbox::new(Some(cache_home().join("attestor/compiled"))).unwrap();
    let of = |name: &str| {
        let wasm =
            fs::read(repository().join(format!("host/attestor/components/{name}.wasm"))).unwrap();
        sandbox.connector(Wasm::new(wasm)).unwrap().description.codes
    };
    let shared = |a: &str, b: &str| {
        let other = of(b);
        of(a).into_iter().filter(|it| other.contains(it)).collect()
    };
    let sections = [
        ("The core", CORE.codes().unwrap()),
        ("Any connector built on the SDK", shared("rest", "postgres")),
        ("REST", of("rest")),
        ("Postgres", of("postgres")),
        ("GitHub, Slack, Stripe and Notion", shared("github", "stripe")),
        ("GitHub", of("github")),
        ("Slack", of("slack")),
        ("Stripe", of("stripe")),
        ("Notion", of("notion")),
        ("The schema validator", of("schema")),
    ];
    let mut page = "# Reason codes\n\nCodes are stable, and sentences are not. A connector or check of your own declares more. This page is made from what the components declare.\n".to_owned();
    for (heading, codes) in sections {
        let rows = codes.iter().map(|it| format!("| `{}` | {} |\n", it.code, it.meaning));
        let rows: String = rows.filter(|row| !page.contains(row)).collect();
        if !rows.is_empty() {
            page += &format!("\n## {heading}\n\n| Code | Meaning |\n|---|---|\n{rows}");
        }
    }
    let file = repository().join("docs/reason-codes.md");
    if std::env::var_os("ATTESTOR_RENEW").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page, "run this test with ATTESTOR_RENEW=1");
}

#[test]
fn every_configuration_in_the_manual_loads() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut examples = 0;
    for page in pages.chain([repository().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        for example in
            blocks.filter(|block| block.contains("connector = ") && !block.contains(".wasm"))
        {
            let output =
                Project::new(example).feed("check -", r#"{"verb": "none", "target": "none"}"#);
            assert_eq!(output.status, 3, "{}: {output:?}", page.display());
            examples += 1;
        }
    }
    assert!(examples >= 3);
}
