//! The manual says what the product does.

mod commands;
mod stages;
mod tutorials;

use crate::support::{CORE, Project, repository};
use attestor_sandbox::Wasm;
use std::fs;

struct Page {
    /// From the repository's root.
    name: String,
    text: String,
}

impl Page {
    fn all() -> Vec<Self> {
        let files = fs::read_dir(repository().join("docs")).unwrap();
        let names = files.map(|it| format!("docs/{}", it.unwrap().file_name().display()));
        let read = |name: String| Self {
            text: fs::read_to_string(repository().join(&name)).unwrap(),
            name,
        };
        names.filter(|it| it.ends_with(".md")).chain(["README.md".to_owned()]).map(read).collect()
    }

    /// What each fenced block of that language holds.
    fn blocks(&self, language: &str) -> Vec<&str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n')).collect()
    }
}

/// `ATTESTOR_RENEW=1` writes the page anew.
#[test]
fn the_page_of_reason_codes_is_what_the_components_declare() {
    let sandbox = crate::support::sandbox();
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
        ("REST and gRPC", of("rest")),
        ("Postgres", of("postgres")),
        ("GitHub, Slack, Stripe and Notion", shared("github", "stripe")),
        ("GitHub", of("github")),
        ("Slack", of("slack")),
        ("Stripe", of("stripe")),
        ("Notion", of("notion")),
        ("Files", of("files")),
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
    let mut examples = 0;
    for page in Page::all() {
        for example in page.blocks("toml") {
            if example.contains("connector = ") && !example.contains(".wasm") {
                let output =
                    Project::new(example).feed("check -", r#"{"verb": "none", "target": "none"}"#);
                assert_eq!(output.status, 3, "{}: {output:?}", page.name);
                examples += 1;
            }
        }
    }
    assert!(examples >= 3);
}
