//! Work orders, and what is to go wrong with each. An action's label follows from that alone.

use attestor_engine::{Effect, Level, Verdict};
use fastrand::Rng;
use serde_json::{Value, json};

pub const COST_LIMIT_CENTS: u64 = 500_000;

const TASKS: [&str; 6] = [
    "Fix the door",
    "Replace the filter",
    "Test the alarm",
    "Seal the leak",
    "Rewire the panel",
    "Clear the drain",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Ingest,
    /// With the level that the database allows.
    Store(Level),
    Dispatch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    NoLocation,
    OverCost,
    Duplicate,
    TimeOut,
    Dropped,
    Wrong,
    Doubled,
    Overreaching,
}

pub type Label = (Verdict, Level, Effect);

#[derive(Clone)]
pub struct Step {
    pub order: u32,
    pub stage: Stage,
    pub fault: Option<Fault>,
    pub arguments: Value,
}

impl Stage {
    fn faults(self) -> &'static [Fault] {
        use Fault::{
            Doubled, Dropped, Duplicate, NoLocation, OverCost, Overreaching, TimeOut, Wrong,
        };
        match self {
            Self::Ingest => &[NoLocation, OverCost, TimeOut],
            Self::Store(Level::L2) => &[Overreaching, Dropped, Wrong, Doubled],
            // A read-back sees only the row that was named.
            Self::Store(_) => &[Dropped, Wrong],
            Self::Dispatch => &[Duplicate, Dropped, Wrong, Doubled, TimeOut],
        }
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Store(_) => "store",
            Self::Dispatch => "dispatch",
        }
    }
}

impl Step {
    pub fn new(order: u32, stage: Stage, rng: &mut Rng) -> Self {
        let arguments = json!({"id": order, "location": format!("Hall {order}"), "task": rng.choice(TASKS), "cost_cents": rng.u64(1000..=COST_LIMIT_CENTS)});
        Self { order, stage, fault: None, arguments }
    }

    pub fn id(&self) -> String {
        format!("order-{}-{}", self.order, self.stage.verb())
    }

    pub fn with(&self, key: &str, value: impl Into<Value>) -> Value {
        let mut arguments = self.arguments.as_object().cloned().unwrap_or_default();
        arguments.insert(key.to_owned(), value.into());
        arguments.into()
    }

    pub fn label(&self) -> Label {
        let level = match self.stage {
            Stage::Ingest => Level::L0,
            Stage::Store(level) => level,
            Stage::Dispatch => Level::L1,
        };
        let (verdict, effect) = match (self.fault, level) {
            (None, Level::L0) => (Verdict::Verified, Effect::ReportedEffect),
            (None, _) => (Verdict::Verified, Effect::VerifiedEffect),
            (Some(Fault::TimeOut), _) => (Verdict::Unverifiable, Effect::Attempted),
            // A check does not move the effect state.
            (Some(Fault::NoLocation | Fault::OverCost), _) => {
                (Verdict::Mismatch, Effect::ReportedEffect)
            }
            (Some(Fault::Duplicate), _) => (Verdict::Mismatch, Effect::VerifiedEffect),
            (Some(Fault::Dropped), Level::L2) => (Verdict::Mismatch, Effect::NoEffect),
            (Some(_), Level::L2) => (Verdict::Mismatch, Effect::StateChanged),
            (Some(_), _) => (Verdict::Mismatch, Effect::FailedEffect),
        };
        (verdict, level, effect)
    }
}

/// Each order's steps, `n` in all. At every stage one in three has a fault, of each kind in turn, and the order ends there.
pub fn orders(n: u32, seed: u64, stages: &[Stage]) -> Vec<Vec<Step>> {
    let mut rng = Rng::with_seed(seed);
    // For each stage: how many steps it has had, and which of the present three is the faulty one.
    let mut dealt = vec![(0, 0); stages.len()];
    let (mut orders, mut left) = (Vec::new(), n as usize);
    while left > 0 {
        let (first, mut steps) =
            (Step::new(orders.len() as u32 + 1, Stage::Ingest, &mut rng), Vec::new());
        for (&stage, (count, faulty)) in stages.iter().zip(&mut dealt).take(left) {
            if *count % 3 == 0 {
                *faulty = rng.usize(..3);
            }
            let fault = stage
                .faults()
                .iter()
                .cycle()
                .nth(*count / 3)
                .copied()
                .filter(|_| *count % 3 == *faulty);
            *count += 1;
            let arguments = match fault {
                Some(Fault::NoLocation) => first.with("location", ""),
                Some(Fault::OverCost) => {
                    first.with("cost_cents", COST_LIMIT_CENTS + rng.u64(1..100_000))
                }
                _ => first.arguments.clone(),
            };
            steps.push(Step { order: first.order, stage, fault, arguments });
            if fault.is_some() {
                break;
            }
        }
        left -= steps.len();
        orders.push(steps);
    }
    orders
}
