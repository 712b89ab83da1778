//! How many of an action's rows are kept. Counts go on past these.

#[derive(Clone, Copy, Debug)]
pub struct RowLimits {
    pub rows: usize,
    pub bytes: usize,
    /// Of the large values that rows had before, which cost a query each.
    pub(crate) large_bytes: usize,
}

/// An old value that takes more room than this is read only if the action changed or deleted it.
pub const LARGE_VALUE_BYTES: usize = 16 << 10;

impl RowLimits {
    /// For a connector to compare.
    pub const COMPARED: Self = Self { rows: 10_000, bytes: 8 << 20, large_bytes: 1 << 20 };
    /// For a guarded action to be shown and undone.
    pub const GUARDED: Self = Self { rows: 100_000, bytes: 128 << 20, large_bytes: 96 << 20 };
}
