use super::Audit;
use std::fs;

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let audit = Audit::built();
    let (project, coverage) = (&audit.project, format!("{}/coverage.json", audit.folder));
    audit.with_file(
        &coverage,
        |it| it[..it.len() / 2].to_owned(),
        || _ = audit.verify("").expect(2, "coverage.json is cut short"),
    );
    audit.with_document(
        "manifest",
        |it| it["version"] = 2.into(),
        || {
            audit
                .verify("")
                .expect(2, "manifest.json has format version 2, and this release reads 1");
        },
    );
    audit.verify("--bundle out").expect(2, "a bundle is a plain file");
    let with_bundle = format!("--bundle {}", audit.bundle);
    audit.with_file(
        &audit.bundle,
        |it| it.replacen("\"version\":1", "\"version\":2", 1),
        || _ = audit.verify(&with_bundle).expect(2, "it has format version 2"),
    );
    audit.verify("--bundle attestor.toml").expect(2, "it is not a run bundle");
    audit.verify("--key wrong").expect(2, "not a verifier key");
    project.run("package verify out").expect(2, "out is not a package");
    fs::File::options()
        .write(true)
        .open(project.path(&audit.bundle))
        .unwrap()
        .set_len((1 << 30) + 1)
        .unwrap();
    audit.verify(&with_bundle).expect(2, "past the limit of 1024 MiB");

    fs::rename(project.path(&coverage), project.path("outside.json")).unwrap();
    audit.verify("").expect(2, "coverage.json: No such file");
    for target in [project.path("outside.json"), "../../outside.json".into()] {
        std::os::unix::fs::symlink(target, project.path(&coverage)).unwrap();
        audit.verify("").expect(2, "coverage.json: it is a link that leaves the folder");
        fs::remove_file(project.path(&coverage)).unwrap();
    }
}

#[test]
fn a_checkout_on_windows_verifies_alike() {
    let audit = Audit::built();
    for folder in [&audit.folder, "case/reviews", "case/waivers", "export"] {
        for file in fs::read_dir(audit.project.path(folder)).unwrap().map(|it| it.unwrap().path()) {
            fs::write(
                &file,
                format!(
                    "\u{feff}{}",
                    fs::read_to_string(&file).unwrap().trim_end().replace('\n', "\r\n")
                ),
            )
            .unwrap();
        }
        audit.project.write(&format!("{folder}/.DS_Store"), "x");
    }
    audit.assert_troubles(&audit.everything(), "", "12 passed");
}

#[test]
fn a_build_that_fails_leaves_nothing() {
    let audit = Audit::begun();
    audit.act("second", 1, "success");
    audit
        .project
        .database()
        .execute_batch("UPDATE evidence SET json = '{}' WHERE position = 1")
        .unwrap();
    audit
        .project
        .run("package build --out out")
        .expect(2, "deed 1 has evidence that is missing or was changed");
    assert_eq!(fs::read_dir(audit.project.path("out")).unwrap().count(), 0);
}
