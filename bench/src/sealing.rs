//! How fast L0 actions become durable deeds.

use crate::measure::{Target, compare, time};
use crate::peer;
use crate::project::{NOTES, Project, Service, note};
use anyhow::{Result, anyhow, ensure};

const BATCH: u32 = 100_000;
const CLIENTS: u32 = 64;
const PER_CLIENT: u32 = 1000;

pub fn run() -> Result<()> {
    let baseline = ("obsigna's sign and store", peer::measure()?.sign_and_store);
    let project = Project::new(NOTES)?;
    project.check(0..1, note)?;
    let batch = project.check(1..BATCH as usize + 1, note)? / BATCH;
    compare(("Sealing an L0 action, in a batch", batch), baseline, Target::AtLeast(10.0));

    let project = Project::new(NOTES)?;
    let service = Service::start(&mut project.command(Service::ARGUMENTS)?)?;
    let submit = |client: u32| {
        let mut connection = service.connect()?;
        (client * PER_CLIENT..(client + 1) * PER_CLIENT).try_for_each(|number| {
            let answer = connection.ask("POST", "/v1/actions", &note(number as usize))?;
            ensure!(answer.contains(r#""verdict":"VERIFIED""#), "{answer}");
            Ok(())
        })
    };
    let served = time(|| {
        std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|it| scope.spawn(move || submit(it))).collect();
            clients
                .into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a client failed"))?)
        })
    })?;
    let work = ("The same through `serve`, with 64 clients", served / (CLIENTS * PER_CLIENT));
    compare(work, baseline, Target::AtLeast(10.0));
    Ok(())
}
