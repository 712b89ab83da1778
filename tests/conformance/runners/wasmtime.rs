//! The core's answers under wasmtime, for the cases that the command line has no command for.

use crate::support::CORE;
use attestor_sandbox::api::{EffectFacts, Reason};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::path::Path;

pub fn answer(case: &Value) -> Option<Value> {
    match case["kind"].as_str().unwrap() {
        "decide" => Some(decide(case)),
        "effect" => Some(effect(&case["facts"])),
        "proof" => Some(proof(case)),
        _ => None,
    }
}

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn decide(case: &Value) -> Value {
    let reason = |it: &Value| Reason {
        level: parse(&it["level"]),
        class: parse(&it["class"]),
        code: String::new(),
        message: String::new(),
    };
    let reasons: Vec<_> = case["reasons"].as_array().unwrap().iter().map(reason).collect();
    let decision = CORE.decide(&reasons, parse(&case["required"])).unwrap();
    json!({"verdict": decision.verdict, "level": decision.level})
}

fn effect(facts: &Value) -> Value {
    let facts = EffectFacts {
        outcome: parse(&facts["outcome"]),
        writes: facts["writes"].as_bool(),
        confirmed: facts["confirmed"] == true,
        changed: facts["changed"] == true,
        unchanged: facts["unchanged"] == true,
        missing: facts["missing"] == true,
    };
    let effect = CORE.effect_of(facts).unwrap();
    json!({"effect": effect, "caveat": CORE.caveat(effect).unwrap()})
}

fn proof(case: &Value) -> Value {
    // A proof and a deed are small texts, and so are read as a checkpoint is.
    let text =
        |name: &str| attestor_engine::log::read_checkpoint(Path::new(case[name].as_str().unwrap()));
    let (proof, deed) = (text("proof").unwrap(), text("deed").unwrap());
    let key = case["key"].as_str().map(|file| attestor_engine::log::read_key(file).unwrap());
    match CORE.verify_proof(&proof, deed.trim_end(), key.as_deref()).unwrap() {
        Ok(it) => {
            json!({"origin": it.origin, "deeds": it.size, "signerChecked": it.signature_checked})
        }
        Err(it) if it.code == "bad_key" => json!({"refused": true, "message": it.message}),
        Err(it) => json!({"rejected": it.code, "message": it.message}),
    }
}
