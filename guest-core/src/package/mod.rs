//! Evidence packages. The builder and the verifier share one function for each thing that both compute.

mod agreement;
mod builder;
mod case;
mod design;
mod documents;
mod gate;
mod logged;
mod outcomes;
mod verifier;

pub use builder::Builder;
pub use case::{review, standings, waive};
pub use verifier::Verifier;

/// Names the first few, and counts the rest.
fn some_of(subjects: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut subjects = subjects.into_iter();
    let named: Vec<_> = subjects.by_ref().take(5).map(|it| it.as_ref().to_owned()).collect();
    let rest =
        Some(subjects.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    (!named.is_empty()).then(|| named.join(", ") + &rest.unwrap_or_default())
}
