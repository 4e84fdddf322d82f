//! Runs calls on one device in each of the ways that a user can, with guard bytes around every array.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, RwLock};

use bytemuck::{CheckedBitPattern, NoUninit};
use warpsort::{Buffer, Gpu, Result, View, ViewMut};

/// How a call gets its scratch and reaches the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Pool,
    /// The caller's scratch: dirty, misaligned, and exactly as large as was asked for.
    OwnScratch,
    /// Captured in a graph, which is then launched. Needs [`Rig::for_graphs`].
    Graph,
}

pub struct Rig {
    pub gpu: Gpu,
    pub rng: fastrand::Rng,
    pub is_gpu: bool,
    pub mode: Mode,
    untuned: Gpu,
    allows_races: bool,
    idle: Idle,
}

/// Buffers to use again. Freeing one waits for the whole device, and so for every other test.
type Idle = Arc<Mutex<Vec<Buffer<u8>>>>;

/// What an output holds before a call, and what lies around every array.
pub const FILLER: u8 = 1;
const GUARD_BYTES: usize = 256;

/// An array at an odd number of items from an aligned address, between guard bytes.
pub struct Guarded<T> {
    bytes: Option<Buffer<u8>>,
    idle: Idle,
    start: usize,
    len: usize,
    item: std::marker::PhantomData<T>,
}

pub type Call<'a> = &'a mut dyn FnMut(&Gpu, Option<&mut ViewMut<u8>>) -> Result<()>;

/// Gives a `Device*` value the scratch of a [`Call`], if there is any.
#[macro_export]
macro_rules! with_scratch {
    ($caller:expr, $scratch:expr) => {
        match $scratch {
            Some(scratch) => $caller.scratch(scratch),
            None => $caller,
        }
    };
}

/// Waits until no other test has the GPU to itself, or if `alone`, until none uses it. It then has the whole card's memory.
pub fn take_turn(alone: bool) -> impl Sized {
    static TURNS: RwLock<()> = RwLock::new(());
    let turn = if alone { (None, Some(TURNS.write())) } else { (Some(TURNS.read()), None) };
    #[cfg(feature = "driver")]
    if alone {
        // SAFETY: this test has the only turn, and has yet to start.
        unsafe { crate::cuda::destroy_left_contexts() };
    }
    turn
}

fn seed(name: &str) -> u64 {
    let base: u64 = std::env::var("WARPSORT_SEED").map_or(0, |seed| seed.parse().expect("WARPSORT_SEED is a number"));
    println!("WARPSORT_SEED={base}");
    let mut hasher = DefaultHasher::new();
    (name, base).hash(&mut hasher);
    hasher.finish()
}

impl Rig {
    pub fn on_emulator(name: &str) -> Self {
        let seed = seed(name);
        Self::new(Gpu::emulated_with_seed(seed), seed, false)
    }

    #[cfg(feature = "driver")]
    pub fn on_gpu(name: &str) -> Self {
        static SHARED: std::sync::LazyLock<Gpu> = std::sync::LazyLock::new(|| Gpu::new(0).unwrap());
        Self::new(SHARED.new_stream().unwrap(), seed(name), true)
    }

    #[cfg(not(feature = "driver"))]
    pub fn on_gpu(_: &str) -> Self {
        panic!("the GPU tests need the `driver` feature: run `cargo xtask test` where there is a GPU");
    }

    fn new(gpu: Gpu, seed: u64, is_gpu: bool) -> Self {
        gpu.watch(true);
        Self {
            untuned: gpu.clone(),
            allows_races: false,
            gpu,
            rng: fastrand::Rng::with_seed(seed),
            is_gpu,
            mode: Mode::Pool,
            idle: Idle::default(),
        }
    }

    /// A rig on another stream, with other random numbers.
    pub fn fork(&mut self) -> Self {
        Self::new(self.untuned.new_stream().unwrap(), self.rng.u64(..), self.is_gpu)
    }

    /// Moves to a context of its own, since `cudarc`'s waits for the whole device in other tests would break a capture.
    pub fn for_graphs(&mut self) {
        #[cfg(feature = "driver")]
        (*self = Self { mode: Mode::Graph, ..Self::new(crate::cuda::own_context(), self.rng.u64(..), true) });
    }

    /// Replaces any earlier overrides of the tuning table.
    pub fn tune(&mut self, overrides: &str) {
        self.gpu = self.untuned.tuned(overrides);
        self.gpu.watch(!self.allows_races);
    }

    /// Has the emulator let races pass from here on, where they are expected. It drops any overrides of the tuning table.
    pub fn allow_races(&mut self) {
        self.allows_races = true;
        self.tune("");
    }

    /// The first on the emulator, the second on a GPU.
    pub fn scale<T>(&self, emulator: T, gpu: T) -> T {
        if self.is_gpu { gpu } else { emulator }
    }

    /// On the emulator, how many bytes each kernel has stored since the last such question.
    pub fn take_bytes_stored(&self) -> std::collections::HashMap<&'static str, u64> {
        self.gpu.take_work().into_iter().map(|(kernel, work)| (kernel, work.stored_bytes)).collect()
    }

    pub fn run(&mut self, call: Call) {
        self.try_run(call).unwrap();
    }

    pub fn try_run(&mut self, call: Call) -> Result<()> {
        match self.mode {
            Mode::Pool => call(&self.gpu, None)?,
            Mode::OwnScratch => {
                let junk = vec![self.rng.u8(..); self.gpu.scratch_bytes(|gpu| call(gpu, None))?];
                let mut scratch = self.upload(&junk);
                call(&self.gpu, Some(&mut scratch.view_mut()))?;
                self.gpu.synchronize()?;
                scratch.read(self);
            }
            #[cfg(feature = "driver")]
            Mode::Graph => crate::cuda::Graph::capture(&self.gpu, || call(&self.gpu, None))?.launch(&self.gpu),
            #[cfg(not(feature = "driver"))]
            Mode::Graph => unreachable!("only a GPU has graphs"),
        }
        self.gpu.synchronize()
    }

    pub fn upload<T: NoUninit>(&mut self, items: &[T]) -> Guarded<T> {
        self.upload_bytes(bytemuck::cast_slice(items), items.len(), align_of::<T>())
    }

    /// The same for `len` items with this `content`, which need this alignment.
    pub fn upload_bytes<T>(&mut self, content: &[u8], len: usize, align: usize) -> Guarded<T> {
        let start = GUARD_BYTES + [0, 1, 3][self.rng.usize(..3)] * align;
        let bytes = [&vec![FILLER; start], content, &[FILLER; GUARD_BYTES]].concat();
        let mut idle = self.idle.lock().unwrap();
        let fitting =
            (0..idle.len()).filter(|&index| idle[index].len() >= bytes.len()).min_by_key(|&index| idle[index].len());
        let mut buffer = match fitting {
            Some(index) => idle.swap_remove(index),
            None => self.gpu.zeros(bytes.len().next_power_of_two().max(1 << 16)).unwrap(),
        };
        self.gpu.write(&bytes, &mut buffer.slice_mut(..bytes.len()).unwrap()).unwrap();
        Guarded { bytes: Some(buffer), idle: self.idle.clone(), start, len, item: std::marker::PhantomData }
    }

    /// A count on the device for the first `len` of `capacity` items. If that is all of them, there may be none.
    pub fn count(&mut self, len: usize, capacity: usize) -> Option<Buffer<i32>> {
        (len < capacity || self.rng.bool()).then(|| self.gpu.upload(&[len as i32]).unwrap())
    }

    /// An array for output, full of [`FILLER`].
    pub fn blank<T: NoUninit + CheckedBitPattern>(&mut self, len: usize) -> Guarded<T> {
        self.upload(&vec![filler(); len])
    }
}

pub fn filler<T: CheckedBitPattern>() -> T {
    bytemuck::checked::pod_read_unaligned(&vec![FILLER; size_of::<T>()])
}

/// What an output with this `room` holds once as many `items` as fit were written to its start.
pub fn written<T: CheckedBitPattern>(items: impl IntoIterator<Item = T>, room: usize) -> Vec<T> {
    items.into_iter().chain(std::iter::repeat(filler())).take(room).collect()
}

/// The result of a call that has `needed` results, and this much `room` for them.
pub fn fits(needed: usize, room: usize) -> Result<()> {
    if needed <= room { Ok(()) } else { Err(warpsort::Error::ShortOutput { needed: needed as u64, capacity: room }) }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        self.idle.lock().unwrap().extend(self.bytes.take());
    }
}

impl<T: CheckedBitPattern> Guarded<T> {
    fn with_guards(&self) -> View<'_, u8> {
        self.bytes.as_ref().unwrap().slice(..self.start + self.len * size_of::<T>() + GUARD_BYTES).unwrap()
    }

    pub fn view(&self) -> View<'_, T> {
        // SAFETY: the buffer holds the items, and the rig waits for every call.
        unsafe { View::from_raw(self.with_guards().address() + self.start as u64, self.len) }
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        // SAFETY: as in `view`.
        unsafe { ViewMut::from_raw(self.with_guards().address() + self.start as u64, self.len) }
    }

    /// Panics if anything wrote just before or after the array. It is for results that are otherwise unspecified.
    pub fn check_guards(&self, rig: &Rig) {
        self.read_bytes(rig);
    }

    /// The items' bytes, after a check of the guards.
    pub fn read_bytes(&self, rig: &Rig) -> Vec<u8> {
        let mut bytes = rig.gpu.download(&self.with_guards()).unwrap();
        let (before, rest) = bytes.split_at(self.start);
        let after = &rest[self.len * size_of::<T>()..];
        assert!(before.iter().chain(after).all(|&byte| byte == FILLER), "a call wrote outside its array");
        bytes.truncate(bytes.len() - GUARD_BYTES);
        bytes.drain(..self.start);
        bytes
    }

    /// The items, after a check of the guards.
    pub fn read(&self, rig: &Rig) -> Vec<T> {
        let content = self.read_bytes(rig);
        (0..self.len)
            .map(|index| bytemuck::checked::pod_read_unaligned(&content[index * size_of::<T>()..][..size_of::<T>()]))
            .collect()
    }
}

/// Compares whole arrays bit for bit, and names the first difference.
#[track_caller]
pub fn assert_same<T: NoUninit>(actual: &[T], expected: &[T], what: &dyn std::fmt::Display) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    if let Some(index) = actual.iter().zip(expected).position(|(a, b)| bytemuck::bytes_of(a) != bytemuck::bytes_of(b)) {
        let [actual, expected] =
            [&actual[index], &expected[index]].map(|item| &bytemuck::bytes_of(item)[..size_of::<T>().min(16)]);
        panic!("{what}: item {index} has the bytes {actual:02x?}, expected {expected:02x?}");
    }
}
