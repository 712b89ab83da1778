//! The records that locators name, as the digests that the ledger keeps.

use attestor_sandbox::sha256_hex;
use std::collections::{BTreeMap, BTreeSet};

/// Each whole record, with the values of each key that narrow the action to a part of it.
#[derive(Default)]
pub struct Records(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

impl Records {
    pub fn of(target: &str, locators: &[String]) -> Self {
        let mut records = Self::default();
        for locator in locators {
            let [whole, key, _] = locator.splitn(3, '\n').collect::<Vec<_>>()[..] else {
                records.0.entry(digest(target, locator)).or_default();
                continue;
            };
            let keys = records.0.entry(digest(target, whole)).or_default();
            if !locators.iter().any(|locator| locator == whole) {
                let values = keys.entry(digest(target, &format!("{whole}\n{key}"))).or_default();
                values.insert(digest(target, locator));
            }
        }
        records
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn wholes(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn digests(&self) -> BTreeSet<String> {
        let keys = self.0.values().flatten();
        self.wholes()
            .chain(keys.flat_map(|(key, values)| values.iter().chain([key])))
            .cloned()
            .collect()
    }

    /// Whether another action, which `has` some digests, could reach what this one names.
    pub fn meet<E>(&self, has: impl Fn(&str) -> Result<bool, E>) -> Result<bool, E> {
        let any = |digests: &BTreeSet<String>| {
            digests.iter().try_fold(false, |found, digest| Ok(found || has(digest)?))
        };
        for (whole, keys) in &self.0 {
            let mut meets = has(whole)?;
            for (key, values) in keys {
                meets = meets && (!has(key)? || any(values)?);
            }
            if meets {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn meet_any_of(&self, digests: &BTreeSet<String>) -> bool {
        self.meet(|digest| Ok::<_, ()>(digests.contains(digest))) == Ok(true)
    }
}

pub fn digest(target: &str, locator: &str) -> String {
    sha256_hex(format!("{target}\0{locator}"))
}

/// What all calls with one verb and the same arguments share.
pub fn same_call(target: &str, intent: &str) -> String {
    sha256_hex(format!("\0{target}\0{intent}"))
}
