//! The list of all kernels, and the entry points that are stamped out from it: PTX entries on the device, and on the
//! host a table for the planners and functions for the emulator.

/// Passes the kernels of some families to `entry_points!`, which does `$what` with them.
///
/// A family's name starts with that of its folder. Those that end in `plain` take no order.
///
/// A line has the kernel's name and type. With `+ u32` it has a second entry, which carries tags.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_families {
    (Comparator $what:tt) => { $crate::kernel_families! { [merge_sort merge_sort_custom sample_sort segmented find runs] $what } };
    (Predicate $what:tt) => { $crate::kernel_families! { [find_first] $what } };
    ([] $what:tt $($kernels:tt)*) => { $crate::entry_points! { $what $($kernels)* } };

    ([axis $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sort_rows" axis::SortRows + u32;
    } };
    ([axis_narrow $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sort_narrow_rows" axis::SortNarrowRows;
    } };
    ([axis_plain $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "move_rows" axis::MoveRows;
    } };
    ([checks $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "add_counts" checks::AddCounts;
        "report_first_bad" checks::ReportFirstBad;
    } };
    ([find $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "build_index" find::BuildIndex;
        "search" find::Search;
        "search_alone" find::SearchAlone;
        "search_rows" find::SearchRows;
        "search_sorted" find::SearchSorted;
    } };
    ([find_first $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "find_first" find::FindFirst;
    } };
    ([find_plain $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "write_first" find::WriteFirst;
        "list_needles" find::ListNeedles;
        "look_up" find::LookUp;
        "list_pairs" find::ListPairs;
    } };
    ([gather $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "gather" gather::Gather;
        "put_back" gather::PutBack;
    } };
    ([merge_sort $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sort_tiles" merge_sort::SortTiles + u32;
        "split_runs" merge_sort::SplitRuns;
        "rank_runs" merge_sort::RankRuns;
        "merge_tiles" merge_sort::MergeTiles + u32;
    } };
    ([merge_sort_custom $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "mend_pass" merge_sort::MendPass;
    } };
    ([merge_sort_lean $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sort_tiles" merge_sort::SortTiles;
        "split_runs" merge_sort::SplitRuns;
        "merge_tiles" merge_sort::MergeTiles;
    } };
    ([radix_sweeps $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "survey" radix::Survey;
        "sweep" radix::Sweep + u32;
    } };
    ([radix_rounds $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "choose_digit" radix::ChooseDigit;
        "rank_sample" radix::RankSample;
        "round" radix::Round + u32;
        "finish_short" radix::FinishShort + u32;
        "finish" radix::Finish + u32;
    } };
    ([radix_plain $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sum_counts" radix::SumCounts;
    } };
    ([radix_counting $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "count_codes" radix::CountCodes;
        "repeat_keys" radix::RepeatKeys;
    } };
    ([runs $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "find_runs" runs::FindRuns;
    } };
    ([runs_narrow $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "list_counted" runs::ListCounted;
    } };
    ([runs_reduce $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "reduce_runs" runs::ReduceRuns;
    } };
    ([sample_sort $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [sample_sort_finish $($rest)*] $($others)*
        "choose_digit" radix::ChooseDigit;
        "rank_sample" radix::RankSample;
        "round" radix::Round + u32;
    } };
    ([sample_sort_finish $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sort_buckets" sample_sort::SortBuckets + u32;
        "merge_parts" sample_sort::MergeParts;
    } };
    ([scan $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "exclusive_sum" scan::ExclusiveSum;
    } };
    ([segmented $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "sort_packed" segmented::SortPacked + u32;
        "tiny_tier" segmented::TinyTier + u32;
        "warp_tier" segmented::WarpTier + u32;
        "block_tier" segmented::BlockTier + u32;
    } };
    ([segmented_radix $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "probe_segments" segmented::ProbeSegments;
        "radix_tier" segmented::RadixTier + u32;
    } };
    ([segmented_plain $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "count_segments" segmented::CountSegments;
        "list_segments" segmented::ListSegments;
        "check_segments" segmented::CheckSegments;
        "clip_segments" segmented::ClipSegments;
        "find_overlap" segmented::FindOverlap;
        "report_findings" segmented::ReportFindings;
    } };
    ([select $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "find_least" select::FindLeast;
        "top_rows" select::TopRows;
        "top_rows_in_cluster" select::TopRowsInCluster;
        "sift_rows" select::SiftRows;
        "select_in_block" select::SelectInBlock;
        "select_in_cluster" select::SelectInCluster;
        "select_by_tickets" select::SelectByTickets;
    } };
    ([select_words $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "radix_top" select::RadixTop;
        "radix_top_in_cluster" select::RadixTopInCluster;
    } };
    ([select_plain $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "check_rows" select::CheckRows;
        "list_pieces" select::ListPieces;
    } };
    ([select_weights $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "nuclei_in_block" select::NucleiInBlock;
        "nuclei_in_cluster" select::NucleiInCluster;
        "nuclei_by_tickets" select::NucleiByTickets;
    } };
    ([table $($rest:ident)*] $($others:tt)*) => { $crate::kernel_families! { [$($rest)*] $($others)*
        "describe" table::Describe;
        "check_strings" table::CheckStrings;
        "survey_fields" table::SurveyFields;
        "make_dictionaries" table::MakeDictionaries;
        "encode" table::Encode;
        "put_rows" table::PutRows;
        "list_ties" table::ListTies;
        "find_differences" table::FindDifferences;
        "find_least_rows" table::FindLeastRows;
        "list_stretches" table::ListStretches;
    } };
}

/// Makes one of these from a list of kernels:
///
/// | First argument | Result |
/// | --- | --- |
/// | `(names)` | an `impl Kernel` for each |
/// | `(table Order)` | a slice of `EntryPoint` |
/// | `(emulated Order)` | an expression of type `Entries` |
/// | `(ptx set, Order, signature)` | the entries themselves, on the device |
#[doc(hidden)]
#[macro_export]
macro_rules! entry_points {
    ((names) $($name:literal $family:ident::$kernel:ident $(+ $tag:ty)?;)*) => {$(
        impl $crate::entry::Kernel for $crate::$family::$kernel {
            const NAMES: [&str; 2] = [$name, concat!($name, "_pairs")];
        }
    )*};
    ($what:tt $($name:literal $family:ident::$kernel:ident $(+ $tag:ty)?;)*) => {
        $crate::entry_points! { @ $what $(
            $name, $crate::$family::$kernel, ();
            $(concat!($name, "_pairs"), $crate::$family::$kernel, $tag;)?
        )* }
    };

    (@ (table $order:ty) $($name:expr, $kernel:ty, $tag:ty;)*) => {
        &[$($crate::entry::EntryPoint {
            name: $name,
            registers: <$kernel as $crate::entry::KernelBody<$order, $tag>>::REGISTERS,
            least_target: <$kernel as $crate::entry::KernelBody<$order, $tag>>::LEAST_TARGET,
        }),*]
    };
    (@ (emulated $order:ty) $($name:expr, $kernel:ty, $tag:ty;)*) => {
        (|name| match name {
            $($name => Some(<$kernel as $crate::entry::KernelBody<$order, $tag>>::erased),)*
            _ => None,
        }) as $crate::entry::Entries
    };
    (@ (ptx $set:ident, $order:ty, $signature:expr) $($name:expr, $kernel:ty, $tag:ty;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($set), "__", $name))]
            unsafe extern "ptx-kernel" fn entry(kernel: $kernel, order: $order) {
                use $crate::references::{MayHaveReferences, Probe};
                const REGISTERS: u32 = <$kernel as $crate::entry::KernelBody<$order, $tag>>::REGISTERS;
                let target = <$kernel as $crate::entry::KernelBody<$order, $tag>>::LEAST_TARGET;
                let needs_hopper = matches!(target, $crate::ptx::Target::Hopper);
                $crate::simt::annotate::<{ $signature }, REGISTERS>(Probe::<$order>::HAS_REFERENCES, needs_hopper);
                // SAFETY: the host's plan meets the kernel's contract.
                unsafe { <$kernel as $crate::entry::KernelBody<$order, $tag>>::run(&kernel, &order) }
            }
        };
    )*};
}

kernel_families! {
    [
        axis axis_narrow axis_plain checks find find_first find_plain gather merge_sort merge_sort_custom
        radix_rounds radix_sweeps radix_plain radix_counting runs runs_narrow runs_reduce sample_sort_finish scan
        segmented segmented_plain segmented_radix select select_plain select_weights select_words table
    ] (names)
}

/// The device's side of `warpsort::instantiate!`.
#[cfg(target_arch = "nvptx64")]
#[macro_export]
macro_rules! instantiate {
    ($($name:ident: $kind:ident<$key:ty> for $state:ty),* $(,)?) => {$(
        $crate::kernel_families! {
            $kind (ptx $name, $crate::order::Custom<$key, $state>, $crate::custom_signature!($key, $state))
        }
    )*};
}
