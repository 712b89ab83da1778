//! Evidence packages, and what is done to the log for auditors.

mod checks;
mod forgery;
mod gate;
mod refusals;
mod stranger;
mod upkeep;

use crate::support::{Orders, Output, Project, orders_config, update, with};
use serde_json::{Value, json};

const REQUIREMENTS: &str = r#"revision = "r1"
approvers = ["compliance"]
[[requirements]]
id = "orders"
text = "Orders are handled as <b>reported</b> & \"on time\"."
[[requirements]]
id = "shipping"
text = "What is reported as shipped is shipped."
refines = ["orders"]
[targets.notes]
"#;

const WAIVE_OUTAGE: &str =
    "waive --rule update --code target_error --by compliance --reason outage";

/// A project whose log has an outcome of each kind, and perhaps a package of it.
struct Audit {
    project: Project,
    orders: Orders,
    key: String,
    /// Below the project, as is `bundle`.
    folder: String,
    bundle: String,
}

impl Audit {
    /// Affirmed, with one passed outcome.
    fn begun() -> Self {
        let orders = Orders::start();
        let project = Project::new(
            &(REQUIREMENTS.to_owned()
                + &orders_config(&orders.server.url, "", "verifies = [\"shipping\"]")),
        );
        project.run("affirm --all --by reviewer").expect(0, "reviewed 3 edges");
        let key = project.run("key").stdout.trim().to_owned();
        let audit = Self { project, orders, key, folder: String::new(), bundle: String::new() };
        audit.act("passed", 1, "success");
        audit
    }

    /// Also with a skipped, an excused and a stale outcome, and a deed that is out of scope.
    fn built() -> Self {
        let mut audit = Self::begun();
        audit.orders.set(3, Orders::BROKEN);
        audit.act("skipped", 2, "failure");
        audit.act("excused", 3, "success");
        audit.project.check(&json!({"verb": "note", "target": "notes"}));
        audit.project.write(
            "old.json",
            with(update(2, "private-status", "success"), "id", "stale").to_string(),
        );
        audit.project.command("check old.json").env("ATTESTOR_REVISION", "r0").output().unwrap();
        audit
            .project
            .run(&format!("{WAIVE_OUTAGE} --expires 30d"))
            .expect(0, "excuses 1 failing outcome.");
        audit.build();
        audit
    }

    fn act(&self, id: &str, order: u64, outcome: &str) -> Value {
        self.project.check(&with(update(order, "shipped", outcome), "id", id))
    }

    fn build(&mut self) {
        let built = self
            .project
            .run("package build --out out --json")
            .expect(0, "bundles are private")
            .json();
        [self.folder, self.bundle] =
            [&built["package"], &built["bundles"][0]].map(|it| it.as_str().unwrap().to_owned());
        self.export();
    }

    fn export(&self) {
        self.project.run("log export export").expect(0, "Wrote");
    }

    fn everything(&self) -> String {
        format!(
            "--key {} --case case --log export --config attestor.toml --bundle {}",
            self.key, self.bundle
        )
    }

    fn verify(&self, flags: &str) -> Output {
        let unsigned = if flags.contains("--key") { "" } else { " --unsigned" };
        self.project.run(format!("package verify {} --json{unsigned} {flags}", self.folder).trim())
    }

    /// Each check that neither passed nor was left unmade, with its status.
    fn troubles(&self, flags: &str) -> (String, Output) {
        let output = self.verify(flags);
        let checks = output.json()["checks"].as_array().unwrap().clone();
        let word = |it: &Value, key: &str| it[key].as_str().unwrap().to_owned();
        let troubled =
            checks.iter().filter(|it| it["status"] != "passed" && it["status"] != "not_made");
        let troubles = troubled
            .map(|it| word(it, "name") + " " + &word(it, "status"))
            .collect::<Vec<_>>()
            .join(", ");
        let status =
            if troubles.contains("failed") { 1 } else { 3 * i32::from(!troubles.is_empty()) };
        assert_eq!((checks.len(), output.status), (12, status), "{output:#?}");
        (troubles, output)
    }

    #[track_caller]
    fn assert_troubles(&self, flags: &str, expected: &str, subject: &str) {
        let (troubles, output) = self.troubles(flags);
        assert!(
            troubles == expected && output.stdout.contains(subject),
            "wanted {expected} and {subject:?}, got {troubles}: {}",
            output.stdout
        );
    }

    fn document(&self, name: &str) -> Value {
        serde_json::from_str(&self.project.read(&format!("{}/{name}.json", self.folder))).unwrap()
    }

    /// Runs `test` while a file of the project holds something else.
    fn with_file(&self, name: &str, change: impl FnOnce(&str) -> String, test: impl FnOnce()) {
        let original = self.project.read(name);
        let changed = change(&original);
        assert_ne!(changed, original);
        self.project.write(name, changed);
        test();
        self.project.write(name, original);
    }

    fn with_document(&self, name: &str, change: impl FnOnce(&mut Value), test: impl FnOnce()) {
        let mut document = self.document(name);
        change(&mut document);
        assert_ne!(document, self.document(name));
        self.with_file(&format!("{}/{name}.json", self.folder), |_| document.to_string(), test);
    }
}
