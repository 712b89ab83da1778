//! One case, drawn from its seed.

use super::claim::Claim;
use super::schema::Schema;
use super::script::Script;
use super::settings::Settings;
use super::snapshot::Effects;
use super::writers::MOST_WRITERS;
use fastrand::Rng;

pub struct Case {
    pub schema: Schema,
    pub script: Script,
    /// `None` for those that `pg init` proposes.
    pub settings: Option<Settings>,
    pub writer_seeds: Vec<u64>,
    claim_seed: u64,
}

impl Case {
    pub fn draw(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let schema = Schema::draw(&mut rng);
        let script = Script::draw(&mut rng, &schema);
        let writer_seeds = (0..rng.usize(..=MOST_WRITERS)).map(|_| rng.u64(..)).collect();
        let settings = Settings::draw(&mut rng, &schema);
        Self { schema, script, settings, writer_seeds, claim_seed: rng.u64(..) }
    }

    /// None, a true one or a wrong one. `unexcused` is what `also` leaves of what is `foreseen`.
    pub fn claim(&self, foreseen: &Effects, unexcused: &Effects) -> Option<Claim> {
        let mut rng = Rng::with_seed(self.claim_seed);
        let true_one = Claim::of(if rng.bool() { foreseen } else { unexcused });
        match rng.u32(..100) {
            0..40 => None,
            40..72 => Some(true_one),
            _ => Some(true_one.distorted(&mut rng, &self.schema)),
        }
    }
}
