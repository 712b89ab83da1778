//! What all of the host needs, and is particular to none of it.

mod semaphore;
pub mod text;
pub mod tls;

pub use semaphore::{Permit, Semaphore};

/// What `doctor` makes of one thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Passed,
    Warning,
    Failed,
}

/// Ignores poisoning: nothing that the host keeps under a lock is left half changed by a panic.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Whether a URL's host, in lower case, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|it| it.is_loopback())
}

/// Makes the folder and any that are missing above it, for their owner alone.
/// They are durable once it returns, or a power cut could take with them all that was synced inside.
pub fn create_private_folder(folder: &std::path::Path) -> std::io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|it| !it.exists()).count();
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let mut parents = folder.ancestors().skip(1).take(missing);
    parents.try_for_each(|parent| std::fs::File::open(parent)?.sync_all())
}

pub fn random_bytes<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let failed = |error| std::io::Error::other(format!("the system gave no random bytes: {error}"));
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(failed)
}

/// 128 random bits in hexadecimal.
pub fn random_hex() -> std::io::Result<String> {
    random_bytes::<16>().map(hex::encode)
}
