//! How the time to load a configuration grows with its rules.

use crate::measure::{Target, compare, medians, time};
use crate::project::Project;
use anyhow::Result;

pub fn run() -> Result<()> {
    let (few, many) = (with_rules(1000)?, with_rules(10_000)?);
    let load = |project: &Project| time(|| project.open().map(drop));
    let [many, few] = medians(9, |_| Ok([load(&many)?, load(&few)?]))?;
    compare(("Loading 10,000 rules", many), ("loading 1,000", few), Target::AtMost(10.0));
    Ok(())
}

/// The connector approves the settings of each.
fn with_rules(count: usize) -> Result<Project> {
    let rule = |number| {
        format!(
            "[[rules]]\ntarget = \"api\"\nverb = \"update_{number}\"\n\
             with.get = \"/things/{number}/{{arguments.id}}\"\n\
             with.expect = {{ status = \"{{arguments.status}}\" }}\n"
        )
    };
    let target = "[targets.api]\nconnector = \"rest\"\nurl = \"http://127.0.0.1:9\"\n".to_owned();
    Project::new(&(0..count).map(rule).fold(target, |text, rule| text + &rule))
}
