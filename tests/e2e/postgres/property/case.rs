//! One case, drawn from its seed.

use super::claim::Claim;
use super::schema::Schema;
use super::script::Script;
use super::snapshot::Effects;
use super::writers::MOST_WRITERS;
use fastrand::Rng;

pub struct Case {
    pub schema: Schema,
    pub script: Script,
    pub writer_seeds: Vec<u64>,
    claim_seed: u64,
}

impl Case {
    pub fn draw(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let schema = Schema::draw(&mut rng);
        let script = Script::draw(&mut rng, &schema);
        let writer_seeds = (0..rng.usize(..=MOST_WRITERS)).map(|_| rng.u64(..)).collect();
        Self { schema, script, writer_seeds, claim_seed: rng.u64(..) }
    }

    /// None, the true one or a wrong one.
    pub fn claim(&self, foreseen: &Effects) -> Option<Claim> {
        let mut rng = Rng::with_seed(self.claim_seed);
        match rng.u32(..100) {
            0..40 => None,
            40..72 => Some(Claim::of(foreseen)),
            _ => Some(Claim::of(foreseen).distorted(&mut rng, &self.schema)),
        }
    }
}
