//! Folders that belong to the user, away from the working folder where an agent reads and commits.

use etcetera::{BaseStrategy, choose_base_strategy};
use std::path::PathBuf;

pub fn keys() -> Option<PathBuf> {
    Some(choose_base_strategy().ok()?.config_dir().join("attestor").join("keys"))
}

pub fn compiled_components() -> Option<PathBuf> {
    Some(choose_base_strategy().ok()?.cache_dir().join("attestor").join("compiled"))
}
