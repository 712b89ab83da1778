//! The public names of the WIT's enums.

use crate::api::{Class, Effect, Level, Outcome, Verdict};
use serde::{Deserialize, Serialize};

/// An enum of the WIT, written by its public name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Named<T>(pub T);

macro_rules! names {
    ($($type:ident { $($variant:ident $name:literal),* })*) => {$(
        impl std::fmt::Display for Named<$type> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self.0 { $($type::$variant => $name),* })
            }
        }

        impl Serialize for Named<$type> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for Named<$type> {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match <&str>::deserialize(deserializer)? {
                    $($name => Ok(Self($type::$variant)),)*
                    other => Err(serde::de::Error::unknown_variant(other, &[$($name),*])),
                }
            }
        }
    )*};
}

names! {
    Level { L0 "L0", L1 "L1", L2 "L2" }
    Class { Pass "pass", Gap "gap", Violation "violation", Note "note" }
    Outcome { Success "success", Failure "failure", Refused "refused", Unknown "unknown" }
    Verdict { Verified "VERIFIED", Mismatch "MISMATCH", Unverifiable "UNVERIFIABLE" }
    Effect {
        Intended "INTENDED", Attempted "ATTEMPTED", ReportedEffect "REPORTED_EFFECT",
        UnknownEffect "UNKNOWN_EFFECT", FailedEffect "FAILED_EFFECT", NoEffect "NO_EFFECT",
        StateChanged "STATE_CHANGED", VerifiedEffect "VERIFIED_EFFECT"
    }
}
