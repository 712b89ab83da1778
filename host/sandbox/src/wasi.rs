//! WASI 0.2, so that any language's component loads. It has no files, sockets or environment, and
//! its clock and random source give the same answers on replay.

use crate::limits::MAX_LOG_BYTES;
use crate::state::State;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{
    Deterministic, HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView,
};

/// Each reading moves the clock on, so that a guest which polls it makes progress.
const TICK_NANOSECONDS: u64 = 1000;

/// Handles live in the host's memory, outside the guest's cap.
const MAX_HANDLES: usize = 10_000;

/// The random source repeats after this many bytes. Guests need it to seed hash maps, not for secrets.
const RANDOM_BYTES: u64 = 16 << 10;

pub(crate) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub(crate) struct Wasi {
    clock: Clock,
    seed: String,
    streams: MemoryOutputPipe,
    /// Made on first use: most guests never call WASI.
    context: Option<(WasiCtx, ResourceTable)>,
}

impl Wasi {
    pub fn new(now: i64, seed: String) -> Self {
        let start = Duration::from_millis(now.try_into().unwrap_or(0));
        Self {
            clock: Clock { start, elapsed: Arc::default() },
            seed,
            streams: MemoryOutputPipe::new(MAX_LOG_BYTES),
            context: None,
        }
    }

    /// Standard output and standard error, as they came.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.streams.contents()).into_owned()
    }

    pub fn streams_are_full(&self) -> bool {
        self.streams.contents().len() >= MAX_LOG_BYTES
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { clock, seed, streams, context } = &mut self.wasi;
        let (ctx, table) = context.get_or_insert_with(|| {
            let block = |counter: u64| {
                Sha256::new().chain_update(&*seed).chain_update(counter.to_le_bytes()).finalize()
            };
            let random: Vec<u8> = (0..RANDOM_BYTES / 32).flat_map(block).collect();
            let context = WasiCtx::builder()
                .stdout(streams.clone())
                .stderr(streams.clone())
                .wall_clock(clock.clone())
                .monotonic_clock(clock.clone())
                .insecure_random_seed(random.last_chunk().copied().map_or(0, u128::from_le_bytes))
                .insecure_random(Deterministic::new(random.clone()))
                .secure_random(Deterministic::new(random))
                .max_random_size(1 << 20)
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .build();
            let mut table = ResourceTable::new();
            table.set_max_capacity(MAX_HANDLES);
            (context, table)
        });
        WasiCtxView { ctx, table }
    }
}

/// A sleep moves the clock and returns at once. A real one would hold the host past the deadline.
impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.wasi.clock.advance(TICK_NANOSECONDS))
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(TICK_NANOSECONDS)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_duration(when.saturating_sub(self.wasi.clock.advance(0)))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.wasi.clock.advance(nanoseconds);
        self.clocks().subscribe_duration(0)
    }
}

#[derive(Clone)]
struct Clock {
    start: Duration,
    elapsed: Arc<AtomicU64>,
}

impl Clock {
    fn advance(&self, nanoseconds: u64) -> u64 {
        let elapsed = self.elapsed.load(Ordering::Relaxed).saturating_add(nanoseconds);
        self.elapsed.store(elapsed, Ordering::Relaxed);
        elapsed
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK_NANOSECONDS)
    }

    fn now(&self) -> Duration {
        self.start + Duration::from_nanos(self.advance(TICK_NANOSECONDS))
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        TICK_NANOSECONDS
    }

    fn now(&self) -> u64 {
        self.advance(TICK_NANOSECONDS)
    }
}
