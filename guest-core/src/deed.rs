//! The deed format, version 1.

use crate::api::{Class, CodedReason, Component, Deed, Effect, Level, Outcome, Verdict};
use crate::canonical;
use crate::named::Named;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

/// Leaves of other kinds can join the log without a new version of this one.
const KIND: &str = "verdict";

pub fn encode(deed: Deed) -> Result<String, String> {
    if deed.index > canonical::MAX_INTEGER || deed.amends.is_some_and(|first| first >= deed.index) {
        return Err("a deed's index is below 2^53, and above that of the deed it amends".to_owned());
    }
    let leaf = Leaf::from(deed);
    let Digests { evidence, rule, core, components } = &leaf.digests;
    let mut digests =
        [evidence, core].into_iter().chain(rule).chain(components.iter().map(|it| &it.digest));
    if !digests
        .all(|it| it.len() == 64 && it.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')))
    {
        return Err("a digest is 64 lower-case hexadecimal digits".to_owned());
    }
    serde_json::to_string(&leaf).map_err(|error| error.to_string())
}

pub fn decode(text: &str) -> Result<Deed, String> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let not_a_deed = |error: serde_json::Error| format!("not a deed: {error}");
    let leaf = serde_json::from_str::<Leaf>(text);
    let header = || serde_json::from_str(text).map(|Header { version }| version);
    let version =
        leaf.as_ref().map_or_else(|_| header(), |it| Ok(it.version)).map_err(not_a_deed)?;
    if version != VERSION {
        return Err(format!(
            "the deed has format version {version}, and this release reads {VERSION}; upgrade Attestor"
        ));
    }
    let deed = Deed::from(leaf.map_err(not_a_deed)?);
    if encode(deed.clone())? != text {
        return Err("the deed is not in its canonical form".to_owned());
    }
    Ok(deed)
}

/// Its fields, and its parts', stand in RFC 8785's order. As it holds no fraction and no map, serde_json
/// then writes the canonical form, and much faster than a writer that has to sort.
#[derive(Serialize, Deserialize)]
struct Leaf {
    actor: Option<String>,
    amends: Option<u64>,
    digests: Digests,
    effect: Named<Effect>,
    id: String,
    index: u64,
    kind: String,
    level: Named<Level>,
    outcome: Option<Named<Outcome>>,
    pending: bool,
    reasons: Vec<LeafReason>,
    required: Named<Level>,
    revision: Option<String>,
    rule: Option<String>,
    target: String,
    time: String,
    verb: String,
    verdict: Named<Verdict>,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct LeafReason {
    class: Named<Class>,
    code: String,
    level: Named<Level>,
}

#[derive(Serialize, Deserialize)]
struct Digests {
    components: Vec<LeafComponent>,
    core: String,
    evidence: String,
    rule: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct LeafComponent {
    digest: String,
    name: String,
    role: String,
}

impl From<Deed> for Leaf {
    fn from(deed: Deed) -> Self {
        let reason = |CodedReason { level, class, code }| LeafReason {
            level: Named(level),
            class: Named(class),
            code,
        };
        let component = |Component { role, name, digest }| LeafComponent { role, name, digest };
        Self {
            version: VERSION,
            kind: KIND.to_owned(),
            index: deed.index,
            time: deed.time,
            id: deed.id,
            actor: deed.actor,
            verb: deed.verb,
            target: deed.target,
            revision: deed.revision,
            rule: deed.rule,
            outcome: deed.outcome.map(Named),
            verdict: Named(deed.verdict),
            level: Named(deed.level),
            required: Named(deed.required),
            effect: Named(deed.effect),
            pending: deed.pending,
            reasons: deed.reasons.into_iter().map(reason).collect(),
            amends: deed.amends,
            digests: Digests {
                evidence: deed.evidence_digest,
                rule: deed.rule_digest,
                core: deed.core_digest,
                components: deed.components.into_iter().map(component).collect(),
            },
        }
    }
}

impl From<Leaf> for Deed {
    fn from(leaf: Leaf) -> Self {
        let reason = |LeafReason { level, class, code }| CodedReason {
            level: level.0,
            class: class.0,
            code,
        };
        let component = |LeafComponent { role, name, digest }| Component { role, name, digest };
        Self {
            index: leaf.index,
            time: leaf.time,
            id: leaf.id,
            actor: leaf.actor,
            verb: leaf.verb,
            target: leaf.target,
            revision: leaf.revision,
            rule: leaf.rule,
            outcome: leaf.outcome.map(|named| named.0),
            verdict: leaf.verdict.0,
            level: leaf.level.0,
            required: leaf.required.0,
            effect: leaf.effect.0,
            pending: leaf.pending,
            reasons: leaf.reasons.into_iter().map(reason).collect(),
            amends: leaf.amends,
            evidence_digest: leaf.digests.evidence,
            rule_digest: leaf.digests.rule,
            core_digest: leaf.digests.core,
            components: leaf.digests.components.into_iter().map(component).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaf() -> String {
        let digest = "ab".repeat(32);
        format!(
            r#"{{"actor":"bøt\n","amends":2,"digests":{{"components":[{{"digest":"{digest}","name":"rest","role":"connector"}}],"core":"{digest}","evidence":"{digest}","rule":null}},"effect":"FAILED_EFFECT","id":"ship-42","index":17,"kind":"verdict","level":"L1","outcome":"success","pending":false,"reasons":[{{"class":"violation","code":"value_mismatch","level":"L1"}}],"required":"L1","revision":null,"rule":null,"target":"orders","time":"2027-01-05T10:00:00Z","verb":"update_order","verdict":"MISMATCH","version":1}}"#
        )
    }

    #[test]
    fn version_1_reads_and_writes_byte_for_byte() {
        let deed = decode(&leaf()).unwrap();
        assert_eq!((deed.index, deed.amends, deed.verdict), (17, Some(2), Verdict::Mismatch));
        assert_eq!(encode(deed).unwrap(), leaf());
    }

    #[test]
    fn every_character_is_written_as_rfc_8785_has_it() {
        let (actor, index) = (Some(('\0'..=char::MAX).collect()), canonical::MAX_INTEGER);
        let deed = Deed { actor, index, ..decode(&leaf()).unwrap() };
        assert!(encode(deed.clone()) == canonical::to_string(&Leaf::from(deed)));
    }

    #[test]
    fn any_other_spelling_is_refused() {
        for (from, to, complaint) in [
            ("\"version\":1", "\"version\":2", "format version 2"),
            ("\"index\":17", "\"index\": 17", "canonical"),
            ("\"index\":17", "\"index\":9007199254740993", "2^53"),
            ("\"amends\":2", "\"amends\":17", "amends"),
            ("\"kind\":\"verdict\"", "\"kind\":\"other\"", "canonical"),
            ("\"pending\"", "\"note\":\"x\",\"pending\"", "canonical"),
            ("\"core\":\"ab", "\"core\":\"AB", "digest"),
        ] {
            let error = decode(&leaf().replace(from, to)).unwrap_err();
            assert!(error.contains(complaint), "{to}: {error}");
        }
    }
}
