//! L0: holds a tool's output against the tool's own JSON Schema.
//!
//! It is a connector with no capabilities. A component of its own keeps the validator's bulk out
//! of the core, and a hostile schema within the sandbox's caps.

mod numbers;

use attestor_sdk::json::{self, Value};
use attestor_sdk::{
    Call, Class, Connector, Description, Gap, Host, Level, Observation, Reason, shorten,
};

/// A name for the schema. No loader is installed, so a `$ref` to any other fails.
const LOCATION: &str = "attestor:output-schema";

pub struct Schema;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Schema);

impl Connector for Schema {
    fn describe() -> Description {
        Description {
            codes: Vec::new(),
            ..Description::new("schema", env!("CARGO_PKG_VERSION"), Level::L0)
        }
        .with_code("output_fits_schema", "The tool's output fits its schema.", "")
        .with_code(
            "output_breaks_schema",
            "The tool's output breaks its schema.",
            "Correct the tool, or its schema.",
        )
        .with_code(
            "schema_unusable",
            "The output's schema could not be applied.",
            "Give a schema that stands alone.",
        )
    }

    fn observe(call: &Call, _: Option<&str>, _: &mut dyn Host) -> Result<Observation, Gap> {
        let schema = call.action.report.as_ref().and_then(|report| report.output_schema.as_deref());
        let reason = match validate(schema.unwrap_or_default(), call.output.as_ref()) {
            Ok(()) => Reason::new(
                Level::L0,
                Class::Pass,
                "output_fits_schema",
                "The output fits its schema.",
            ),
            Err(gap) => Reason { level: Level::L0, ..gap.into() },
        };
        Ok(reason.into())
    }
}

fn validate(schema: &str, output: Option<&Value>) -> Result<(), Gap> {
    let sentence =
        |code, start, why: String| Gap::new(code, format!("{start}: {}.", shorten(&why, 300)));
    let unusable = |why| sentence("schema_unusable", "The output's schema cannot be applied", why);
    let broken = |why| sentence("output_breaks_schema", "The output breaks its schema", why);

    let output = output.ok_or_else(|| broken("there is no output".to_owned()))?;
    let schema = json::parse(schema).map_err(|error| unusable(error.message))?;
    let (rounded_schema, rounded_output) = numbers::round(&schema, output).map_err(unusable)?;

    let mut compiler = boon::Compiler::new();
    let mut compiled = boon::Schemas::new();
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler.add_resource(LOCATION, rounded_schema).map_err(|error| unusable(error.to_string()))?;
    let index =
        compiler.compile(LOCATION, &mut compiled).map_err(|error| unusable(error.to_string()))?;
    compiled.validate(&rounded_output, index).map_err(|error| {
        let causes = std::iter::successors(Some(&error), |error| error.causes.first());
        let cause = causes.last().unwrap_or(&error);
        broken(format!("at \"{}\", {}", cause.instance_location, cause.kind))
    })
}

/// The validator seeds its hash maps from here. A fixed seed replays, and fuel bounds the harm of
/// keys that were chosen to collide.
#[cfg(target_arch = "wasm32")]
#[expect(unsafe_code, reason = "getrandom's custom backend is a linker symbol")]
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    bytes: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    // SAFETY: getrandom passes a buffer that is valid for writes of `length` bytes.
    unsafe { bytes.write_bytes(0x5a, length) };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_output_that_is_shown_to_fit_passes() {
        const BREAKS: Option<&str> = Some("output_breaks_schema");
        const UNUSABLE: Option<&str> = Some("schema_unusable");
        let order = r##"{"required": ["id"], "properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"type": "integer", "minimum": 0}}}"##;
        let draft_7 = r#"{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}"#;
        for (schema, output, code) in [
            (order, r#"{"id": 42}"#, None),
            (order, r#"{"id": 42.0}"#, None),
            (order, r#"{"id": 123456789012345678901234567890}"#, None),
            (order, r#"{"id": "42"}"#, BREAKS),
            (order, "{}", BREAKS),
            (draft_7, "[1]", BREAKS),
            ("false", "1", BREAKS),
            (r#"{"type": "objekt"}"#, "{}", UNUSABLE),
            (r#"{"$ref": "file:///etc/hostname"}"#, "{}", UNUSABLE),
            (r#"{"const": 9007199254740992}"#, "9007199254740993", UNUSABLE),
            (r#"{"maximum": 9007199254740992}"#, "9007199254740993", UNUSABLE),
            (r#"{"multipleOf": 2}"#, "9007199254740993", UNUSABLE),
            (r#"{"type": "integer"}"#, "1.00000000000000000001", UNUSABLE),
            (r#"{"type": "array"}"#, "[9007199254740992, 9007199254740993]", None),
            (r#"{"type": "number"}"#, "1e400", UNUSABLE),
        ] {
            let result = validate(schema, Some(&json::parse(output).unwrap()));
            assert_eq!(
                result.as_ref().err().map(|gap| gap.code),
                code,
                "{output} under {schema}: {result:?}"
            );
        }
        assert_eq!(validate("{}", None).unwrap_err().code, "output_breaks_schema");
    }

    #[test]
    fn the_message_says_where() {
        let output = json::parse(r#"{"id": "42"}"#).unwrap();
        let gap =
            validate(r#"{"properties": {"id": {"type": "integer"}}}"#, Some(&output)).unwrap_err();
        assert_eq!(
            gap.message,
            r#"The output breaks its schema: at "/id", want integer, but got string."#
        );
    }
}
