//! Turns kernels into entry points: PTX entries on the device, and a table of functions for the emulator.
//!
//! Every entry takes two parameters, the kernel's arguments and the order, so that the host can plan without types.

/// A kernel's arguments.
pub trait Kernel: Copy {
    /// The name that `kernel_family!` lists for it. The form that carries tags adds `_pairs`.
    const NAME: &str;
}

/// A kernel's code, for the order `O` and the tag `T`.
pub trait Run<O, T>: Kernel {
    /// The cap on a thread's registers.
    const REGISTERS: u32;

    /// One thread's part of the kernel.
    ///
    /// # Safety
    /// The arguments describe live arrays that overlap only as the kernel allows, and the launch has the shape and the
    /// shared memory that the kernel's documentation asks for.
    unsafe fn run(&self, order: &O);
}

/// An entry point on the emulator: pointers to the arguments and to the order.
pub type Entry = unsafe fn(*const u8, *const u8);

/// Finds an emulator entry point by name.
pub type Entries = fn(&str) -> Option<Entry>;

/// # Safety
/// The pointers lead to a `K` and an `O` that meet the contract of [`Run::run`].
pub unsafe fn erased<K: Run<O, T>, O, T>(kernel: *const u8, order: *const u8) {
    // SAFETY: the caller's contract.
    unsafe { (*kernel.cast::<K>()).run(&*order.cast()) }
}

/// Identifies the types that PTX was built for: this version, their names, and their layouts. `source` is a digest of
/// the user's source, which covers the fields.
pub const fn signature<K, O>(names: &str, source: Option<&str>) -> u64 {
    /// FNV-1a.
    const fn mix(mut hash: u64, mut bytes: &[u8]) -> u64 {
        while let [byte, rest @ ..] = bytes {
            if !byte.is_ascii_whitespace() {
                hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01B3);
            }
            bytes = rest;
        }
        hash
    }
    let layouts = (size_of::<K>() | align_of::<K>() << 16 | size_of::<O>() << 32 | align_of::<O>() << 48) as u64;
    let hash = mix(mix(0xCBF2_9CE4_8422_2325 ^ layouts, env!("CARGO_PKG_VERSION").as_bytes()), names.as_bytes());
    if let Some(source) = source { mix(hash, source.as_bytes()) } else { hash }
}

/// The signature of one line of `instantiate!`. It also refuses keys that no tile can hold.
#[doc(hidden)]
#[macro_export]
macro_rules! custom_signature {
    ($key:ty, $state:ty) => {{
        assert!(
            size_of::<$key>() >= 1 && size_of::<$key>() <= $crate::order::MAX_KEY_BYTES,
            concat!(
                "warpsort: `",
                stringify!($key),
                "` must be 1 to 1024 bytes. Sort indices to larger items, with a comparator that reads a `Table`."
            )
        );
        $crate::entry::signature::<$key, $state>(stringify!($key, $state), option_env!("WARPSORT_SOURCE_DIGEST"))
    }};
}

/// Stamps out the entry points of a family, for one order. `$set` is the name, the order's type and the signature.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_family {
    (merge $set:tt) => {
        $crate::entry_points! { $set
            "sort_tiles" merge_sort::SortTiles, (); "sort_tiles_pairs" merge_sort::SortTiles, u32;
            "split_runs" merge_sort::SplitRuns, (); "rank_runs" merge_sort::RankRuns, ();
            "merge_tiles" merge_sort::MergeTiles, (); "merge_tiles_pairs" merge_sort::MergeTiles, u32;
        }
    };
    (segmented $set:tt) => {
        $crate::entry_points! { $set
            "tiny_tier" segmented::TinyTier, (); "tiny_tier_pairs" segmented::TinyTier, u32;
            "warp_tier" segmented::WarpTier, (); "warp_tier_pairs" segmented::WarpTier, u32;
            "block_tier" segmented::BlockTier, (); "block_tier_pairs" segmented::BlockTier, u32;
        }
    };
    (find $set:tt) => {
        $crate::entry_points! { $set
            "build_index" find::BuildIndex, (); "search" find::Search, (); "search_sorted" find::SearchSorted, ();
        }
    };
    (radix $set:tt) => {
        $crate::entry_points! { $set
            "choose_digits" radix::ChooseDigits, (); "count_digits" radix::CountDigits, ();
            "scatter" radix::Scatter, (); "scatter_pairs" radix::Scatter, u32;
        }
    };
    (narrow $set:tt) => {
        $crate::entry_points! { $set
            "tally_keys" radix::TallyKeys, (); "repeat_keys" radix::RepeatKeys, ();
            "sort_narrow_rows" axis::SortNarrowRows, ();
        }
    };
    (wide $set:tt) => {
        $crate::entry_points! { $set
            "finish_buckets" radix::FinishBuckets, (); "finish_buckets_pairs" radix::FinishBuckets, u32;
            "sort_rows" axis::SortRows, (); "sort_rows_pairs" axis::SortRows, u32;
        }
    };
    (select $set:tt) => {
        $crate::entry_points! { $set
            "select" axis::Select, (); "choose_pivots" axis::ChoosePivots, (); "count_classes" axis::CountClasses, ();
            "place_classes" axis::PlaceClasses, (); "settle_rows" axis::SettleRows, ();
        }
    };
    (first $set:tt) => {
        $crate::entry_points! { $set "find_first" find::FindFirst, (); }
    };
    (plain $set:tt) => {
        $crate::entry_points! { $set
            "count_segments" segmented::CountSegments, (); "list_segments" segmented::ListSegments, ();
            "list_ranges" segmented::ListRanges, (); "find_overlap" segmented::FindOverlap, ();
            "report_overlap" segmented::ReportOverlap, ();
            "sum_counts" radix::SumCounts, (); "gather" gather::Gather, (); "move_rows" axis::MoveRows, ();
            "write_first" find::WriteFirst, (); "list_needles" find::ListNeedles, (); "look_up" find::LookUp, ();
        }
    };
}

/// On the host, an expression of type [`Entries`]. With `names` for the set, a slice of the entries' names instead.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! entry_points {
    (names $($entry:literal $family:ident::$kernel:ident, $tag:ty;)*) => {
        &[$($entry),*]
    };
    (($name:ident, $order:ty, $signature:expr) $($entry:literal $family:ident::$kernel:ident, $tag:ty;)*) => {
        (|entry| match entry {
            $($entry => Some($crate::entry::erased::<$crate::$family::$kernel, $order, $tag>),)*
            _ => None,
        }) as $crate::entry::Entries
    };
}

/// On the device, the entries themselves.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
macro_rules! entry_points {
    (($name:ident, $order:ty, $signature:expr) $($entry:literal $family:ident::$kernel:ident, $tag:ty;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "__", $entry))]
            unsafe extern "ptx-kernel" fn entry(kernel: $crate::$family::$kernel, order: $order) {
                const REGISTERS: u32 = <$crate::$family::$kernel as $crate::entry::Run<$order, $tag>>::REGISTERS;
                $crate::simt::annotate::<{ $signature }, REGISTERS>();
                // SAFETY: the host's plan meets the kernel's contract.
                unsafe { <$crate::$family::$kernel as $crate::entry::Run<$order, $tag>>::run(&kernel, &order) }
            }
        };
    )*};
}

/// The device's side of `warpsort::instantiate!`.
#[cfg(target_arch = "nvptx64")]
#[macro_export]
macro_rules! instantiate {
    ($($name:ident: $kind:ident<$key:ty> for $state:ty),* $(,)?) => {$(
        $crate::instantiate! { @$kind ($name, $crate::order::Custom<$key, $state>, $crate::custom_signature!($key, $state)) }
    )*};
    (@Comparator $set:tt) => {
        $crate::kernel_family! { merge $set }
        $crate::kernel_family! { segmented $set }
        $crate::kernel_family! { find $set }
    };
    (@Predicate $set:tt) => {
        $crate::kernel_family! { first $set }
    };
}
