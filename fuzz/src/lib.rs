//! Each target takes any bytes, and panics if its parser does or if what it must uphold does not hold.
//!
//! `seeds/NAME/` holds a target's first inputs, and each one that has ever made it fail.

mod signed;
mod templates;

use attestor_pg_relay::fuzzing;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("wire", fuzzing::wire),
    ("pgoutput", fuzzing::pgoutput),
    ("statements", fuzzing::statements),
    ("notes", signed::notes),
    ("proofs", signed::proofs),
    ("bundles", signed::bundles),
    ("templates", templates::templates),
];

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
