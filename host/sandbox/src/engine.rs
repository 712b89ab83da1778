//! How wasmtime is set up.

use crate::Error;
use crate::error::chain;
use crate::limits::{MAX_MEMORIES, MAX_RUNS_AT_ONCE, MAX_TABLE_ELEMENTS, MAX_TABLES};
use std::time::Duration;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

/// How often a running guest is held against its deadline.
const TICK: Duration = Duration::from_millis(50);

/// Up to this much of what an instance has touched is reset by copying, which spares the next one its page faults.
const RESIDENT_BYTES: usize = 1 << 20;

/// For this release's own core. Metering would slow the hashing of a long log for no gain.
pub(crate) fn unmetered() -> Result<Engine, Error> {
    Engine::new(&config()).map_err(|error| Error::Runtime(chain(&error)))
}

/// Counts fuel, and interrupts a guest at each tick.
pub(crate) fn metered() -> Result<Engine, Error> {
    let mut config = config();
    config.consume_fuel(true).epoch_interruption(true);
    // The pool reserves terabytes of address space, which not every system allows.
    let engine = Engine::new(config.clone().allocation_strategy(pool()))
        .or_else(|_| Engine::new(&config))
        .map_err(|error| Error::Runtime(chain(&error)))?;
    let weak = engine.weak();
    let tick = move || {
        while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    };
    let ticker = std::thread::Builder::new().name("attestor-deadlines".to_owned());
    ticker.spawn(tick).map_err(|error| Error::Runtime(error.to_string()))?;
    Ok(engine)
}

fn config() -> Config {
    let mut config = Config::new();
    config.wasm_backtrace_max_frames(None);
    // Replay must give the same answer on any processor.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config
}

/// Large enough for every run to take all that it may, so that no guest can starve another.
fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(MAX_RUNS_AT_ONCE * MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .total_tables(MAX_RUNS_AT_ONCE * MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .total_core_instances(u32::MAX)
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(64 << 20);
    // Without the scan, all of that range would be written each time.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(RESIDENT_BYTES)
            .table_keep_resident(RESIDENT_BYTES);
    }
    pool
}
