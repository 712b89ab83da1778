//! The manual says what the product does.

use crate::support::{CORE, Project, cache_home, repository};
use attestor_sandbox::{Sandbox, Wasm};
use std::fs;

#[test]
fn every_reason_code_is_in_the_manual_with_its_meaning() {
    let sandbox = Sandbox::new(Some(cache_home().join("attestor/compiled"))).unwrap();
    let mut codes = CORE.codes().unwrap();
    for name in ["rest", "postgres", "schema"] {
        let wasm =
            fs::read(repository().join(format!("host/attestor/components/{name}.wasm"))).unwrap();
        codes.extend(sandbox.connector(Wasm::new(wasm)).unwrap().description.codes);
    }
    let mut rows: Vec<_> =
        codes.iter().map(|it| format!("| `{}` | {} |", it.code, it.meaning)).collect();
    // Each connector declares the SDK's codes again.
    let mut seen = std::collections::HashSet::new();
    rows.retain(|row| seen.insert(row.clone()));
    let page = fs::read_to_string(repository().join("docs/reason-codes.md")).unwrap();
    let documented: Vec<_> = page.lines().filter(|line| line.starts_with("| `")).collect();
    assert_eq!(documented, rows, "the rows should be:\n{}", rows.join("\n"));
}

#[test]
fn every_configuration_in_the_manual_loads() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut examples = 0;
    for page in pages.chain([repository().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        for example in blocks.filter(|block| block.contains("connector = ")) {
            let output =
                Project::new(example).feed("check -", r#"{"verb": "none", "target": "none"}"#);
            assert_eq!(output.status, 3, "{}: {output:?}", page.display());
            examples += 1;
        }
    }
    assert!(examples >= 3);
}
