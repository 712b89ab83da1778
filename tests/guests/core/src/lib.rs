//! A core that approves everything. It has just what a replay calls.
#![cfg(target_arch = "wasm32")]
#![expect(unsafe_code, reason = "the generated exports speak the canonical ABI")]

use exports::attestor::api::deeds::{self, Deed, Event};
use exports::attestor::api::judge::{
    self, Case, Decision, Effect, EffectFacts, Judgement, Level, Reason, ReasonCode, Verdict,
};

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "package attestor:tests; world lenient { export attestor:api/types@0.1.0; export attestor:api/judge@0.1.0; export attestor:api/deeds@0.1.0; }",
    world: "attestor:tests/lenient",
    generate_all,
});

struct Lenient;

export!(Lenient);

impl judge::Guest for Lenient {
    fn decide(_: Vec<Reason>, level: Level) -> Decision {
        Decision { verdict: Verdict::Verified, level }
    }

    fn effect_of(_: EffectFacts) -> Effect {
        Effect::VerifiedEffect
    }

    fn caveat(_: Effect) -> String {
        String::new()
    }

    fn judge(case: Case) -> Judgement {
        Judgement {
            verdict: Verdict::Verified,
            level: Level::L1,
            required: Level::L1,
            effect: Effect::VerifiedEffect,
            outcome: case.action.report.map(|it| it.outcome),
            reasons: Vec::new(),
            summary: String::new(),
            advice: None,
            look_again_ms: None,
            differences: Vec::new(),
            observed: None,
        }
    }

    fn codes() -> Vec<ReasonCode> {
        Vec::new()
    }
}

impl deeds::Guest for Lenient {
    fn encode(_: Deed) -> Result<String, String> {
        Err(String::new())
    }

    fn decode(_: String) -> Result<Deed, String> {
        Err(String::new())
    }

    fn encode_event(_: Event) -> Result<String, String> {
        Err(String::new())
    }

    fn decode_event(_: String) -> Result<Event, String> {
        Err(String::new())
    }

    fn handover(_: u64, _: String) -> String {
        String::new()
    }
}
