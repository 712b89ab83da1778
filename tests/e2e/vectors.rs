//! Public test vectors for RFC 6962 and RFC 8785, read from `../shared/vectors` beside the checkout.

use crate::support::{CORE, repository};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

#[expect(clippy::explicit_write, reason = "the test harness would hide what `eprintln!` says")]
fn folder() -> Option<PathBuf> {
    let shared = repository().join("../shared");
    let vectors = shared.join("vectors");
    if vectors.is_dir() {
        return Some(vectors);
    }
    assert!(
        std::env::var_os("CI").is_none() || !shared.exists(),
        "{} is missing",
        vectors.display()
    );
    writeln!(std::io::stderr(), "skipped: there are no public vectors at {}", vectors.display())
        .unwrap();
    None
}

fn bytes(text: &Value) -> Vec<u8> {
    BASE64.decode(text.as_str().unwrap_or_default()).unwrap()
}

/// `accepts` answers natively and through the component.
fn each_case(file: &str, accepts: impl Fn(&Value, &[Vec<u8>]) -> [bool; 2]) {
    let Some(folder) = folder() else { return };
    let text = fs::read_to_string(folder.join(file)).unwrap();
    assert_eq!(text.lines().count(), 98);
    for line in text.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let proof: Vec<_> = case["proof"].as_array().into_iter().flatten().map(bytes).collect();
        assert_eq!(accepts(&case, &proof), [case["wantErr"] == false; 2], "{line}");
    }
}

#[test]
fn rfc_6962_inclusion() {
    each_case("rfc6962-inclusion.jsonl", |case, proof| {
        let [index, size] = ["leafIdx", "treeSize"].map(|key| case[key].as_u64().unwrap());
        let [leaf, root] = ["leafHash", "root"].map(|key| bytes(&case[key]));
        [
            attestor_core::merkle::verify_inclusion(index, size, &leaf, proof, &root),
            CORE.verify_inclusion(index, size, &leaf, proof, &root).unwrap(),
        ]
    });
}

#[test]
fn rfc_6962_consistency() {
    each_case("rfc6962-consistency.jsonl", |case, proof| {
        let [old, new] = ["size1", "size2"].map(|key| case[key].as_u64().unwrap());
        let [old_root, new_root] = ["root1", "root2"].map(|key| bytes(&case[key]));
        [
            attestor_core::merkle::verify_consistency(old, new, &old_root, &new_root, proof),
            CORE.verify_consistency([old, new], [&old_root, &new_root], proof).unwrap(),
        ]
    });
}

#[test]
fn rfc_8785_canonical_json() {
    let Some(folder) = folder() else { return };
    let inputs: Vec<_> =
        fs::read_dir(folder.join("rfc8785/input")).unwrap().map(Result::unwrap).collect();
    assert_eq!(inputs.len(), 6);
    for input in inputs {
        let value: Value = serde_json::from_slice(&fs::read(input.path()).unwrap()).unwrap();
        let expected =
            fs::read_to_string(folder.join("rfc8785/output").join(input.file_name())).unwrap();
        assert_eq!(attestor_core::canonical::to_string(&value).unwrap(), expected);
    }
}
