use super::Audit;
use crate::support::{Output, prepared, python, repository};
use serde_json::Value;

fn verify(audit: &Audit) -> Output {
    let mut command = audit.project.program(python());
    command
        .env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"))
        .arg(repository().join("tests/stranger/verify.py"))
        .args([&audit.folder, "export", &audit.key])
        .arg(repository().join("schemas"));
    command.output().unwrap().into()
}

#[test]
fn a_script_written_from_the_format_page_agrees_and_sees_changes() {
    let audit = Audit::built();
    let project = &audit.project;
    let [design, coverage, manifest] =
        ["design", "coverage", "manifest"].map(|name| format!("{}/{name}.json", audit.folder));
    let field = |file: &str, name: &str| {
        let document: Value = serde_json::from_str(&project.read(file)).unwrap();
        document[name].as_str().unwrap().to_owned()
    };
    let (root, checkpoint) = (field(&design, "root"), field(&manifest, "checkpoint"));
    let merkle_root = checkpoint.lines().nth(2).unwrap();
    verify(&audit).expect(0, &format!("{root}\n{merkle_root}\nsigned\n"));

    // Each change keeps to the schemas, so that only a hash can reveal it.
    for (file, from, to, complaint) in [
        (design.as_str(), r#""text": ""#, r#""text": "Not: "#, "the hash of requirement:"),
        ("export/deeds.jsonl", r#""verb":""#, r#""verb":"un"#, "the Merkle root differs"),
        (&coverage, r#""failing": 0"#, r#""failing": 1"#, "the seal is of other documents"),
    ] {
        let original = project.read(file);
        assert!(original.contains(from), "{file} lacks {from}");
        project.write(file, original.replacen(from, to, 1));
        verify(&audit).expect(1, complaint);
        project.write(file, original);
    }
}
