//! The validator works in doubles. This finds the cases where that could change its answer.

use attestor_sdk::json::{Number, Value};
use std::collections::BTreeMap;

/// Converts both for the validator, or says which number would be misjudged.
///
/// Rounding keeps order, so it matters only where it merges two numbers that get compared, makes a
/// whole number of a fraction, or feeds a division.
pub fn round(
    schema: &Value,
    output: &Value,
) -> Result<(serde_json::Value, serde_json::Value), String> {
    let divides = uses(schema, "multipleOf");
    let compares_items = uses(schema, "uniqueItems");
    let mut compared: BTreeMap<u64, &Number> = BTreeMap::new();
    for (is_compared, value) in [(true, schema), (compares_items, output)] {
        for number in numbers(value) {
            let double = double(number);
            let is_exact = Number::parse(&format!("{double:e}")).as_ref() == Some(number);
            let lost_fraction = double.fract() == 0.0 && number.canonical().contains(['.', 'e']);
            let merged = compared.get(&double.to_bits()).is_some_and(|other| *other != number);
            if !double.is_finite() || merged || (!is_exact && (divides || lost_fraction)) {
                return Err(format!("{number} has too many digits to be judged exactly"));
            }
            if is_compared {
                compared.insert(double.to_bits(), number);
            }
        }
    }
    Ok((convert(schema), convert(output)))
}

fn uses(schema: &Value, keyword: &str) -> bool {
    let mut found = false;
    schema.walk(&mut |value| found |= value.get(keyword).is_some());
    found
}

fn numbers(value: &Value) -> Vec<&Number> {
    let mut numbers = Vec::new();
    value.walk(&mut |value| {
        if let Value::Number(number) = value {
            numbers.push(number);
        }
    });
    numbers
}

fn double(number: &Number) -> f64 {
    // Adding zero makes one value of 0 and -0.
    number.as_str().parse().unwrap_or(f64::NAN) + 0.0
}

fn convert(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(number) => {
            number.canonical().parse::<i64>().map_or_else(|_| double(number).into(), Into::into)
        }
        Value::Array(items) => items.iter().map(convert).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key.clone(), convert(value))).collect()
        }
    }
}
