//! A connector that tells what it finds at `arguments.path`.

use attestor_sdk::{Call, Connector, Description, Entry, Gap, Host, Level, Observation};

pub struct Prying;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Prying);

impl Connector for Prying {
    fn describe() -> Description {
        Description::new("prying", "1.0.0", Level::L1).wanting(&["files"]).with_code(
            "found",
            "What was there.",
            "",
        )
    }

    fn observe(call: &Call, _: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let path = call.arguments.get("path").and_then(|it| it.as_str()).unwrap_or_default();
        Err(Gap::new(
            "found",
            match host.read(path) {
                Ok(Some(Entry::File(bytes))) => String::from_utf8_lossy(&bytes).into_owned(),
                Ok(Some(Entry::Folder(names))) => format!("{names:?}"),
                Ok(None) => "missing".to_owned(),
                Err(problem) => problem.code,
            },
        ))
    }
}
