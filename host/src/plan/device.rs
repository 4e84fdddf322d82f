//! What planning knows of a card, and how each family declares its tuning.

use warpsort_kernels::ptx::Target;

/// A card's limits. Each family's `tuning.rs` adds a method for each of its thresholds and launch shapes. What must be
/// known at compile time, the items and registers of a thread, is in the `tuning.rs` beside its kernels.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    /// For one block, which is about what a multiprocessor has.
    pub shared_bytes: u32,
    /// The size of the L2 cache.
    pub cache_bytes: u32,
    /// The most blocks in a cluster: a power of two, which is 1 if it has no clusters.
    pub cluster_blocks: u32,
    pub target: Target,
    /// What the places of samples are drawn from. No result depends on it. On a card it is random, so that no input can be
    /// built to make a sort slow.
    pub sample_seed: u32,
    /// Settings that a test or the benchmark has replaced.
    pub overrides: Vec<(&'static str, u32)>,
}

/// Makes a method of [`DeviceInfo`] for each setting. Its value is one number, or one each for the cards whose blocks can have
/// 64, 99 and 227 KiB of shared memory. Only the last kind was measured on its own card.
macro_rules! tuning {
    ($($(#[doc = $doc:literal])* $name:ident: $value:expr,)*) => {
        #[cfg(any(test, feature = "unstable-tuning"))]
        pub const SETTINGS: &[&str] = &[$(stringify!($name)),*];

        impl $crate::plan::DeviceInfo {$(
            $(#[doc = $doc])*
            pub fn $name(&self) -> u32 {
                self.setting(stringify!($name), $value)
            }
        )*}
    };
}

pub(crate) use tuning;

/// A setting's value for each kind of card.
pub struct ByCard([u32; 3]);

impl From<[u32; 3]> for ByCard {
    fn from(values: [u32; 3]) -> Self {
        Self(values)
    }
}

impl From<u32> for ByCard {
    fn from(value: u32) -> Self {
        Self([value; 3])
    }
}

impl DeviceInfo {
    #[inline]
    pub fn setting(&self, name: &str, values: impl Into<ByCard>) -> u32 {
        let kind = usize::from(self.shared_bytes >= 99 << 10) + usize::from(self.shared_bytes >= 227 << 10);
        self.overrides.iter().rfind(|(other, _)| *other == name).map_or(values.into().0[kind], |&(_, value)| value)
    }

    /// Applies `name=value,..`, where each name is that of a limit or is among the `settings`.
    ///
    /// # Panics
    /// On any other name, or a value that is no number.
    #[cfg(any(test, feature = "unstable-tuning"))]
    pub fn with(mut self, overrides: &str, settings: &[&'static str]) -> Self {
        for setting in overrides.split(',').filter(|setting| !setting.is_empty()) {
            let parsed = setting.split_once('=').and_then(|(name, value)| Some((name, value.parse::<u32>().ok()?)));
            match parsed.unwrap_or_else(|| panic!("`{setting}` is not NAME=NUMBER")) {
                ("shared_bytes", cap) => self.shared_bytes = self.shared_bytes.min(cap),
                ("multiprocessors", count) => self.multiprocessors = count,
                ("sample_seed", seed) => self.sample_seed = seed,
                ("cluster_blocks", cap) => self.cluster_blocks = self.cluster_blocks.min(cap),
                (name, value) => match settings.iter().find(|known| **known == name) {
                    Some(name) => self.overrides.push((name, value)),
                    None => panic!(
                        "`{name}` is none of shared_bytes, multiprocessors, sample_seed, cluster_blocks, {}",
                        settings.join(", ")
                    ),
                },
            }
        }
        self
    }

    /// How many such blocks the card holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32, registers: u32) -> u32 {
        // The driver keeps 1 KiB of shared memory for each block, and a multiprocessor has 64K registers.
        let by_shared = (self.shared_bytes + 1024) / (shared_bytes + 1024);
        let by_threads = self.threads_per_multiprocessor.min(65536 / registers) / threads;
        by_shared.min(by_threads).clamp(1, 32) * self.multiprocessors
    }

    /// The most threads, in whole warps and up to `most`, for which a block has the shared memory that `bytes` asks for.
    /// Each warp must add the same amount.
    pub fn threads_that_fit(&self, most: u32, bytes: impl Fn(u32) -> u32) -> u32 {
        let per_warp = bytes(64) - bytes(32);
        let fixed = bytes(32) - per_warp;
        32 * (most / 32).min((self.shared_bytes - fixed) / per_warp)
    }
}
