//! Each target takes any bytes, and panics if its parser does or if what it must uphold does not hold.
//!
//! `seeds/NAME/` holds a target's first inputs, and each one that has ever made it fail.

mod signed;
mod templates;
mod texts;

use attestor_pg_relay::fuzzing;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 10] = [
    ("wire", fuzzing::wire),
    ("pgoutput", fuzzing::pgoutput),
    ("statements", |input| fuzzing::statements(&stretched(input))),
    ("notes", signed::notes),
    ("proofs", signed::proofs),
    ("bundles", signed::bundles),
    ("templates", templates::templates),
    ("footprints", |input| attestor_connector_postgres::fuzzing::footprints(&stretched(input))),
    ("texts", |input| texts::texts(&stretched(input))),
    ("messages", |input| texts::messages(&stretched(input))),
];

/// Repeats what stands between each pair of `§`, since 8 KB cannot nest deeply enough to overflow a stack.
/// That is slow, so it is done only to an input whose length is a multiple of 64.
fn stretched(input: &[u8]) -> Vec<u8> {
    let Some(text) = str::from_utf8(input).ok().filter(|it| it.len().is_multiple_of(64)) else {
        return input.to_vec();
    };
    let repeated: usize = text.split('§').skip(1).step_by(2).map(str::len).sum();
    let times = [1, 100_000 / repeated.max(1)].into_iter().cycle();
    text.split('§').zip(times).flat_map(|(part, times)| part.as_bytes().repeat(times)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    fn mutated(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
        let mut input = seed.to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..=input.len()), random.usize(..seed.len()));
            let end = input.len().min(at + random.usize(..4));
            let insert = match random.u8(..3) {
                0 => Vec::new(),
                1 => (at..end).map(|_| random.u8(..)).collect(),
                _ => seed[from..].iter().copied().take(random.usize(..24)).collect(),
            };
            input.splice(at..end, insert);
        }
        input
    }

    #[test]
    fn every_seed_passes_and_so_do_its_mutations() {
        let (seeds, mut random) =
            (std::env::var("CARGO_MANIFEST_DIR").unwrap(), fastrand::Rng::with_seed(1));
        for (name, target) in TARGETS {
            let folder = Path::new(&seeds).join("seeds").join(name);
            let mut files: Vec<_> =
                folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
            files.sort();
            assert!(!files.is_empty(), "{name} has no seed");
            for seed in files.iter().map(|file| std::fs::read(file).unwrap()) {
                target(&seed);
                (0..300).for_each(|_| target(&mutated(&seed, &mut random)));
            }
        }
    }
}
