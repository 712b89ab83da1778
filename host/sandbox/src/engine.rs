//! How wasmtime is set up.

use crate::error::chain;
use crate::limits::{MAX_MEMORIES, MAX_RUNS_AT_ONCE, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::{Error, Wasm, address_space};
use std::time::Duration;
use wasmtime::component::Component;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

/// How often a running guest is held against its deadline.
const TICK: Duration = Duration::from_millis(50);

/// Up to this much of what an instance has touched is reset by copying, which spares the next one its page faults.
const RESIDENT_BYTES: usize = 1 << 20;

/// What an instance's memory can grow by without moving, where address space is short.
const SMALL_RESERVATION: u64 = 16 << 20;

/// Each takes address space for its stack and its heap.
const MAX_COMPILER_THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Metering {
    /// For this release's own core. Metering would slow the hashing of a long log for no gain.
    Off,
    /// Counts fuel, and interrupts a guest at each tick.
    On,
}

pub(crate) fn for_this_machine(metering: Metering) -> Result<Engine, Error> {
    let mut config = config(metering);
    if address_space::limit().is_some() {
        // By default a memory reserves over 4 GiB, which spares its code the bounds checks.
        config.memory_reservation(0).memory_guard_size(64 << 10);
        config.memory_reservation_for_growth(SMALL_RESERVATION);
    } else if metering == Metering::On {
        // The pool reserves terabytes of address space, which not every system allows.
        if let Ok(engine) = Engine::new(config.clone().allocation_strategy(pool())) {
            return Ok(engine);
        }
    }
    Engine::new(&config).map_err(failed)
}

/// Its code runs on other machines of this system and architecture: on x86-64, those with AVX2.
#[expect(unsafe_code, reason = "wasmtime takes no flag of Cranelift's on trust")]
pub(crate) fn portable(metering: Metering) -> Result<Engine, Error> {
    let mut config = config(metering);
    config.target(&target_lexicon::HOST.to_string()).map_err(failed)?;
    if cfg!(target_arch = "x86_64") {
        // SAFETY: the preset only allows more instructions, and wasmtime loads no code that has one which the processor lacks.
        unsafe { config.cranelift_flag_enable("x86-64-v3") };
    }
    Engine::new(&config).map_err(failed)
}

/// Holds the engine's guests against their deadlines, for as long as it lives.
pub(crate) fn start_ticks(engine: &Engine) -> Result<(), Error> {
    let weak = engine.weak();
    let tick = move || {
        while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    };
    let ticker = std::thread::Builder::new().name("attestor-deadlines".to_owned());
    ticker.spawn(tick).map(drop).map_err(|error| failed(error.into()))
}

/// On threads of its own: rayon's global ones would stay in an application, and be missing after its `fork`.
pub(crate) fn compile(engine: &Engine, wasm: &Wasm) -> wasmtime::Result<Component> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = rayon::ThreadPoolBuilder::new().num_threads(cores.min(MAX_COMPILER_THREADS));
    threads.build()?.install(|| Component::from_binary(engine, wasm.bytes()))
}

fn failed(error: wasmtime::Error) -> Error {
    Error::Runtime(chain(&error))
}

fn config(metering: Metering) -> Config {
    let mut config = Config::new();
    config.consume_fuel(metering == Metering::On).epoch_interruption(metering == Metering::On);
    config.wasm_backtrace_max_frames(None).generate_address_map(false);
    // Replay must give the same answer on any processor.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    // Mach ports do not survive a `fork`.
    config.macos_use_mach_ports(false);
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
        // They are for asynchronous calls, and each would cost a system call at the start.
        .total_stacks(0)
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
