//! Copies between ordinary host memory and the device, at the speed of the bus.
//!
//! The device can copy only pinned memory, and one thread can't fill pinned memory fast enough. So several threads take
//! parts of the array in turn. Each has a few pinned *chunks*, and fills or empties one while the device copies
//! another.

pub mod tuning;
mod uncached;

use std::sync::{LazyLock, Mutex, OnceLock, TryLockError};
use std::thread;

use rayon_core::{ThreadPool, ThreadPoolBuilder};
pub use uncached::copy_uncached;

use super::backend::{Chunk, Footprint, Transfer};
use super::gpu::Gpu;
use crate::error::{Error, Result};
use crate::lock;

/// More threads than this can't make the bus faster, even with copies in both directions.
const MOST_THREADS: usize = 16;

/// The device writes a chunk at half speed while the chunk is still in the cache of the core that emptied it. So a
/// thread that downloads cycles through this many chunks, which is more than that cache holds.
const MOST_DOWNLOAD_CHUNKS: usize = 4;

/// Writes the bytes that belong at some offset of an upload.
pub type Fill<'a> = &'a (dyn Fn(usize, &mut [u8]) + Sync);

/// Copies on a `Gpu`'s stream, and waits for it.
///
/// # Safety
/// In every method, the footprint must be live memory of this device, and must cover the device's side of the copy.
pub struct Staging<'a> {
    pub gpu: &'a Gpu,
    pub footprint: &'a Footprint,
    /// How many copies run concurrently, and so share the cores.
    pub sharers: usize,
}

/// Chunks that go back to the device when they are dropped.
pub struct Chunks<'a> {
    gpu: &'a Gpu,
    chunks: Vec<Chunk>,
    /// Whether work on the stream may still use them.
    pub is_busy: bool,
}

impl<'a> Chunks<'a> {
    pub fn take(gpu: &'a Gpu, count: usize) -> Result<Self> {
        let mut taken = Self { gpu, chunks: Vec::new(), is_busy: false };
        for _ in 0..count {
            taken.chunks.push(gpu.device.take_chunk()?);
        }
        Ok(taken)
    }

    pub fn get(&self, turn: usize) -> Chunk {
        self.chunks[turn % self.chunks.len()]
    }

    /// # Safety
    /// No work uses that chunk.
    pub unsafe fn bytes(&mut self, turn: usize, len: usize) -> &mut [u8] {
        // SAFETY: the chunk has `Chunk::BYTES` bytes, and the caller promises that no work uses it. The driver's pages
        // are initialised, whatever they hold.
        unsafe { &mut std::slice::from_raw_parts_mut(self.get(turn).address as *mut u8, Chunk::BYTES)[..len] }
    }
}

impl Drop for Chunks<'_> {
    fn drop(&mut self) {
        // If the stream can't be waited for, the chunks stay out of use until their context ends.
        if !self.is_busy || matches!(self.gpu.queue.synchronize(), Ok(()) | Err(Error::Capturing { .. })) {
            self.chunks.iter().for_each(|&chunk| self.gpu.device.give_back(chunk));
        }
    }
}

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Runs `work` on this thread and on up to `threads - 1` helper threads. Returns the first error.
///
/// Starting a thread takes as long as copying half a megabyte, so the helpers are kept. They block, so they have a pool
/// of their own.
fn on_threads(threads: usize, work: impl Fn() -> Result<()> + Sync) -> Result<()> {
    static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
        ThreadPoolBuilder::new()
            .num_threads(CORES.min(MOST_THREADS))
            .thread_name(|index| format!("warpsort-{index}"))
            .build()
            .ok()
    });
    let Some(pool) = (threads > 1).then(|| POOL.as_ref()).flatten() else { return work() };
    let failure = OnceLock::new();
    let work = || _ = work().map_err(|error| failure.set(error));
    pool.in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Faults in the pages of new memory, with each part on one thread. This is faster than faulting them during a copy, in
/// which several threads reach one huge page together.
pub fn touch_pages(gpu: &Gpu, memory: &mut [u8]) -> Result<()> {
    const PAGE_BYTES: usize = 4096;
    const SHARE_BYTES: usize = 8 << 20;
    let threads = memory.len().div_ceil(SHARE_BYTES).min(CORES.min(MOST_THREADS));
    let shares = Mutex::new(memory.chunks_mut(SHARE_BYTES));
    on_threads(threads, || {
        for share in std::iter::from_fn(|| lock(&shares).next()) {
            gpu.check_interrupt()?;
            share.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *byte = 0);
        }
        Ok(())
    })
}

#[allow(clippy::missing_safety_doc, reason = "the type states the one rule")]
impl Staging<'_> {
    pub unsafe fn upload(&self, from: &[u8], to: u64) -> Result<()> {
        // SAFETY: the caller's footprint is live device memory that covers `from.len()` bytes at `to`.
        unsafe {
            if self.is_direct(from)? {
                return self.gpu.queue.transfer(self.footprint, Transfer::Upload { from, to });
            }
            self.upload_with(&|offset, chunk| copy_uncached(&from[offset..][..chunk.len()], chunk), from.len(), to)
        }
    }

    /// Uploads what `fill` makes, in parts that start at multiples of 8 bytes.
    pub unsafe fn upload_with(&self, fill: Fill, bytes: usize, to: u64) -> Result<()> {
        let (threads, part_len) = self.shape(bytes);
        let offsets = Mutex::new((0..bytes).step_by(part_len));
        let starter = Mutex::new(());
        let work = || {
            let mut chunks = Chunks::take(self.gpu, 2)?;
            chunks.is_busy = true;
            for (turn, offset) in std::iter::from_fn(|| lock(&offsets).next()).enumerate() {
                let chunk = chunks.get(turn);
                if turn >= 2 {
                    self.gpu.device.wait_for(chunk)?;
                }
                // SAFETY: the part lies in the caller's footprint. The chunk's previous copy is done, and the chunk
                // isn't touched again until this copy is done too.
                unsafe {
                    let from = chunks.bytes(turn, part_len.min(bytes - offset));
                    fill(offset, from);
                    self.start(&starter, Transfer::Upload { from, to: to + offset as u64 }, chunk)?;
                }
            }
            (0..2).try_for_each(|turn| self.gpu.device.wait_for(chunks.get(turn)))?;
            chunks.is_busy = false;
            Ok(())
        };
        on_threads(threads, work).and(self.gpu.queue.synchronize())
    }

    pub unsafe fn download(&self, from: u64, to: &mut [u8]) -> Result<()> {
        // Python hears of a signal only on the caller's thread, which may get no part of the copy.
        self.gpu.check_interrupt()?;
        if self.is_direct(to)? {
            // SAFETY: the caller's footprint is live device memory that covers `to.len()` bytes at `from`.
            return unsafe { self.gpu.queue.transfer(self.footprint, Transfer::Download { from, to }) };
        }
        let (threads, part_len) = self.shape(to.len());
        let chunk_count = to.len().div_ceil(threads * part_len).clamp(2, MOST_DOWNLOAD_CHUNKS);
        let parts = Mutex::new(to.chunks_mut(part_len).zip((from..).step_by(part_len)));
        let starter = Mutex::new(());
        let work = || {
            let mut chunks = Chunks::take(self.gpu, chunk_count)?;
            chunks.is_busy = true;
            let mut started: Option<&mut [u8]> = None;
            for turn in 1.. {
                let next = lock(&parts).next();
                // SAFETY: the part lies in the caller's footprint. This turn's chunk is idle, and the previous turn's
                // chunk is read only after the wait for its copy.
                unsafe {
                    if let Some((part, from)) = &next {
                        let chunk = chunks.get(turn);
                        let to = chunks.bytes(turn, part.len());
                        self.start(&starter, Transfer::Download { from: *from, to }, chunk)?;
                    }
                    if let Some(part) = started {
                        self.gpu.device.wait_for(chunks.get(turn - 1))?;
                        copy_uncached(chunks.bytes(turn - 1, part.len()), part);
                    }
                }
                let Some((part, _)) = next else { break };
                started = Some(part);
            }
            chunks.is_busy = false;
            Ok(())
        };
        on_threads(threads, work).and(self.gpu.queue.synchronize())
    }

    /// Starts the copy of a chunk, when no other thread holds the `starter`.
    ///
    /// The queue has a lock of its own, on which threads would sleep. Waking a thread can take longer than copying its
    /// part, and the other threads then queue behind it. So they spin here instead.
    unsafe fn start(&self, starter: &Mutex<()>, transfer: Transfer, chunk: Chunk) -> Result<()> {
        self.gpu.check_interrupt()?;
        let _turn = loop {
            match starter.try_lock() {
                Err(TryLockError::WouldBlock) => thread::yield_now(),
                turn => break turn,
            }
        };
        // SAFETY: the transfer lies in the footprint, which is live device memory, and the caller leaves the chunk
        // alone until its copy is done.
        unsafe { self.gpu.queue.start(self.footprint, transfer, chunk) }
    }

    /// Whether the driver copies `host` as fast without staging, because it is short or already pinned.
    fn is_direct(&self, host: &[u8]) -> Result<bool> {
        Ok(host.len() <= self.gpu.planner.info.direct_bytes() as usize
            || self.gpu.queue.holds(host.as_ptr() as u64, host.len() as u64)?)
    }

    /// The number of threads, and the length of a part. Each thread should have at least two parts, or it would spend
    /// half of its time waiting.
    fn shape(&self, bytes: usize) -> (usize, usize) {
        let info = &self.gpu.planner.info;
        let shortest = info.shortest_part_bytes() as usize;
        let threads = (info.copy_threads() as usize)
            .min(CORES.min(MOST_THREADS) / self.sharers)
            .min(bytes / (2 * shortest))
            .max(1);
        let longest = Chunk::BYTES.min(info.longest_part_bytes() as usize);
        (threads, (bytes / (2 * threads)).max(shortest).min(longest).next_multiple_of(8))
    }
}
