//! The migrations of real frameworks, under `run`.
