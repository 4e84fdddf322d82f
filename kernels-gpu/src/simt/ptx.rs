//! The hardware as PTX. Callers uphold the rules that `thread`, `warp` and `memory` state.
//!
//! Barriers, shuffles and votes are LLVM intrinsics, because `asm!` is not marked convergent. The builder marks the
//! Rust functions around them.
#![allow(missing_docs, clippy::missing_safety_doc, reason = "`emulated` documents the same functions")]

use core::arch::{asm, nvptx};
use core::mem::MaybeUninit;

use super::access_width;

const ALL_LANES: u32 = u32::MAX;

/// Values up to this size move in straight-line code. Larger ones loop, to keep the build short.
const MOST_UNROLLED_BYTES: usize = 128;

unsafe extern "C" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    fn barrier_all(id: u32);
    #[link_name = "llvm.nvvm.barrier.cta.red.or.aligned.all"]
    fn barrier_or(id: u32, vote: bool) -> bool;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    fn barrier_warp(mask: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shuffle_index(mask: u32, value: u32, from: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    fn shuffle_butterfly(mask: u32, value: u32, flipped: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn vote_ballot(mask: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.match.any.sync.i32"]
    fn match_any_word(mask: u32, value: u32) -> u32;
}

macro_rules! special_registers {
    ($($name:ident = $register:ident;)*) => {$(
        #[inline(always)]
        pub fn $name() -> u32 {
            // SAFETY: reading a special register has no precondition.
            unsafe { nvptx::$register() as u32 }
        }
    )*};
}

special_registers! {
    thread_idx = _thread_idx_x;
    block_idx = _block_idx_x;
    block_dim = _block_dim_x;
    grid_dim = _grid_dim_x;
}

/// Combines a word of each lane by an `operation`, in one instruction on Hopper.
macro_rules! reduce {
    ($operation:literal, $value:expr) => { reduce!($operation, $value, 1 2 4 8 16) };
    ($operation:literal, $value:expr, $($distance:literal)*) => {{
        let mut value = $value;
        asm!(concat!("// warpsort from 7.8: redux.sync.", $operation, ".u32 {0}, {0}, -1;"),
            concat!("{{ .reg .b32 other; ",
                $("shfl.sync.bfly.b32 other, {0}, ", $distance, ", 31, -1; ", $operation, ".u32 {0}, {0}, other; ",)* "}}"),
            inout(reg32) value, options(nomem));
        value
    }};
}

macro_rules! instructions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller upholds the rule of the module that exposes this instruction.
            unsafe { $body }
        }
    )*};
}

instructions! {
    fn sync_threads() { barrier_all(0) }
    fn sync_threads_or(vote: bool) -> bool { barrier_or(0, vote) }
    // Without `.aligned`, threads meet even at different copies of these. They release and acquire by default.
    fn sync_cluster() { asm!("barrier.cluster.arrive; barrier.cluster.wait;") }
    // That release waits half a microsecond for global memory.
    fn publish_to_cluster() {
        asm!("// warpsort from 8.6: fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;",
            "barrier.cluster.arrive;", "barrier.cluster.wait;")
    }
    // A mailbox is an mbarrier, which counts the bytes that arrive. Before version 8.6, plain stores and a full barrier stand in.
    fn open_mailbox(mailbox: u32) {
        asm!("// warpsort from 8.6: mbarrier.init.shared::cta.b64 [{0}], 1; fence.mbarrier_init.release.cluster;", "{{ }}", in(reg32) mailbox)
    }
    fn post(mailbox: u32, address: u32, words: [u32; 2]) {
        asm!("// warpsort from 8.6: st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [{1}], {{{2}, {3}}}, [{0}];",
            "st.shared::cluster.v2.b32 [{1}], {{{2}, {3}}};",
            in(reg32) in_peer(0, mailbox), in(reg32) in_peer(0, address), in(reg32) words[0], in(reg32) words[1])
    }
    fn receive(mailbox: u32, bytes: u32) {
        if thread_idx() == 0 {
            asm!("// warpsort from 8.6: mbarrier.arrive.expect_tx.shared::cta.b64 _, [{0}], {1};", "{{ }}", in(reg32) mailbox, in(reg32) bytes);
        }
        let mut has_arrived = 0u32;
        while has_arrived == 0 {
            asm!("// warpsort from 8.6: {{ .reg .pred done; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [{1}], 0; selp.u32 {0}, 1, 0, done; }}",
                "mov.u32 {0}, 1;", out(reg32) has_arrived, in(reg32) mailbox);
        }
    }
    fn let_next_launch_start() { asm!("// warpsort from 7.8: griddepcontrol.launch_dependents;", "{{ }}") }
    fn acquire_earlier_launches() { asm!("// warpsort from 7.8: fence.acq_rel.gpu;", "{{ }}") }
    fn wait_for_previous_launch() { asm!("// warpsort from 7.8: griddepcontrol.wait;", "{{ }}") }
    fn sync_warp() { barrier_warp(ALL_LANES) }
    fn shuffle(value: u32, width: u32, from: u32) -> u32 { shuffle_index(ALL_LANES, value, from, (32 - width) << 8 | 31) }
    fn shuffle_xor(value: u32, flipped: u32) -> u32 { shuffle_butterfly(ALL_LANES, value, flipped, 31) }
    // A shuffle says itself whether there is such a lane, which leaves two instructions a level, against five from Rust.
    fn inclusive_sum(value: u32) -> u32 {
        macro_rules! level {
            ($distance:literal) => {
                concat!("shfl.sync.up.b32 below|exists, {0}, ", $distance, ", 0, -1; @exists add.u32 {0}, {0}, below;\n")
            };
        }
        let mut sum = value;
        asm!(concat!("{{ .reg .pred exists; .reg .b32 below;\n", level!(1), level!(2), level!(4), level!(8), level!(16), " }}"),
            inout(reg32) sum, options(nomem));
        sum
    }
    fn sum(value: u32) -> u32 { reduce!("add", value) }
    fn greatest(value: u32) -> u32 { reduce!("max", value) }
    fn ballot(vote: bool) -> u32 { vote_ballot(ALL_LANES, vote) }
    fn match_any(value: u32) -> u32 { match_any_word(ALL_LANES, value) }
    // From Rust, each bit takes six instructions. A copy of a vote in another branch still meets the first. The
    // complement is a multiplication by -1, because that unit is idle while votes and logic share the other. ptxas
    // tests up to seven bits at once, and fails if that leaves it no predicate, so the top two have other tests.
    fn match_byte(value: u32) -> u32 {
        macro_rules! vote {
            ($to:literal $bit:literal) => {
                vote!($to, concat!("and.b32 ", $to, ", {1}, ", $bit, "; setp.ne.u32 set, ", $to, ", 0;"))
            };
            ($to:literal, $test:expr) => {
                concat!($test, " vote.sync.ballot.b32 ", $to, ", set, -1; @!set mad.lo.u32 ", $to, ", ", $to, ", {2}, {2};\n")
            };
        }
        let peers;
        asm!(concat!("{{ .reg .pred set; .reg .b32 a, b;\n",
            vote!("{0}" 1), vote!("a" 2), "and.b32 {0}, {0}, a;\n",
            vote!("a" 4), vote!("b" 8), "lop3.b32 {0}, {0}, a, b, 0x80;\n",
            vote!("a" 16), vote!("b" 32), "lop3.b32 {0}, {0}, a, b, 0x80;\n",
            vote!("a", "shl.b32 a, {1}, 25; setp.lt.s32 set, a, 0;"), vote!("b", "setp.gt.u32 set, {1}, 127;"),
            "lop3.b32 {0}, {0}, a, b, 0x80; }}"),
            out(reg32) peers, in(reg32) value, in(reg32) hidden_minus_one(), options(nomem));
        peers
    }
    fn add_global_word(address: u64, value: u32) -> u32 {
        let old;
        asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) old, in(reg64) address, in(reg32) value);
        old
    }
    fn add_without_result(address: u64, value: u32) {
        asm!("red.global.add.u32 [{}], {};", in(reg64) address, in(reg32) value)
    }
    fn add_and_release(address: u64, value: u32) {
        asm!("red.release.gpu.global.add.u32 [{}], {};", in(reg64) address, in(reg32) value)
    }
    fn release_to_host(address: u64, value: u64) {
        asm!("st.release.sys.global.u64 [{}], {};", in(reg64) address, in(reg64) value)
    }
    fn load_and_acquire(address: u64) -> u32 {
        let value;
        asm!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg32) value, in(reg64) address);
        value
    }
    fn load_relaxed_word(address: u64) -> u32 {
        let value;
        asm!("ld.relaxed.gpu.global.u32 {}, [{}];", out(reg32) value, in(reg64) address);
        value
    }
    fn store_relaxed_word(address: u64, value: u32) {
        asm!("st.relaxed.gpu.global.u32 [{}], {};", in(reg64) address, in(reg32) value)
    }
    fn or_global(address: u64, value: u64) {
        asm!("red.global.or.b64 [{}], {};", in(reg64) address, in(reg64) value)
    }
    fn fetch_or_global(address: u64, value: u64) -> u64 {
        let old;
        asm!("atom.global.or.b64 {}, [{}], {};", out(reg64) old, in(reg64) address, in(reg64) value);
        old
    }
    fn add_global(address: u64, value: u64) -> u64 {
        let old;
        asm!("atom.global.add.u64 {}, [{}], {};", out(reg64) old, in(reg64) address, in(reg64) value);
        old
    }
    fn max_global(address: u64, value: u64) {
        asm!("red.global.max.u64 [{}], {};", in(reg64) address, in(reg64) value)
    }
    fn load_relaxed(address: u64) -> u64 {
        let value;
        asm!("ld.relaxed.gpu.global.u64 {}, [{}];", out(reg64) value, in(reg64) address);
        value
    }
    fn load_word_if(address: u64, is_wanted: bool, otherwise: u32) -> u32 {
        let mut value = otherwise;
        asm!("{{ .reg .pred wanted; setp.ne.u32 wanted, {}, 0; @wanted ld.global.b32 {}, [{}]; }}",
            in(reg32) u32::from(is_wanted), inout(reg32) value, in(reg64) address);
        value
    }
    fn prefetch(address: u64) {
        asm!("prefetch.global.L2 [{}];", in(reg64) address)
    }
    fn add_shared(address: u32, value: u32) -> u32 {
        let old;
        asm!("atom.shared.add.u32 {}, [{}], {};", out(reg32) old, in(reg32) address, in(reg32) value);
        old
    }
    fn add_in_peer(rank: u32, address: u32, value: u32) -> u32 {
        let old;
        asm!("atom.relaxed.cluster.shared::cluster.add.u32 {}, [{}], {};", out(reg32) old, in(reg32) in_peer(rank, address), in(reg32) value);
        old
    }
    fn increment_shared(address: u32) {
        asm!("red.shared.add.u32 [{}], 1;", in(reg32) address)
    }
    fn max_shared(address: u32, value: u32) {
        asm!("red.shared.max.u32 [{}], {};", in(reg32) address, in(reg32) value)
    }
    fn load_shared_relaxed(address: u32) -> u32 {
        let value;
        asm!("ld.relaxed.cta.shared.u32 {}, [{}];", out(reg32) value, in(reg32) address);
        value
    }
    fn or_shared(address: u32, value: u32) {
        asm!("red.shared.or.b32 [{}], {};", in(reg32) address, in(reg32) value)
    }
}

/// Leaves comments in the entry, which the builder and the loader read.
#[inline(always)]
pub fn annotate<const SIGNATURE: u64, const REGISTERS: u32>(has_references: bool, needs_hopper: bool) {
    // SAFETY: a comment does nothing.
    unsafe {
        asm!("// warpsort signature={} registers={}", const SIGNATURE, const REGISTERS, options(nomem));
        if has_references {
            asm!("// warpsort references", options(nomem));
        }
        if needs_hopper {
            asm!("// warpsort hopper", options(nomem));
        }
    }
}

/// Blocks have one dimension, but the assembler can't know that. So it keeps the multiplications by this.
#[inline(always)]
fn hidden_minus_one() -> u32 {
    let minus_one;
    // SAFETY: this reads a special register.
    unsafe { asm!("mov.u32 {0}, %ntid.y; neg.s32 {0}, {0};", out(reg32) minus_one, options(pure, nomem)) };
    minus_one
}

#[inline(always)]
pub fn clock() -> u32 {
    let cycles;
    // SAFETY: this reads a special register.
    unsafe { asm!("mov.u32 {}, %clock;", out(reg32) cycles, options(nomem)) };
    cycles
}

#[inline(always)]
pub fn let_others_run() {}

#[inline(always)]
pub fn opaque(mut value: u32) -> u32 {
    // SAFETY: a move between registers.
    unsafe { asm!("mov.u32 {0}, {0};", inout(reg32) value, options(nomem)) };
    value
}

#[inline(always)]
pub fn keep_loop_rolled() {
    // SAFETY: a directive does nothing.
    unsafe { asm!(".pragma \"nounroll\";", options(nomem)) }
}

#[inline(always)]
pub fn add_if(mut sum: u32, condition: bool, amount: u32) -> u32 {
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("{{ .reg .pred wanted; setp.ne.u32 wanted, {1}, 0; @wanted add.u32 {0}, {0}, {2}; }}",
            inout(reg32) sum, in(reg32) u32::from(condition), in(reg32) amount, options(pure, nomem))
    };
    sum
}

#[inline(always)]
pub fn multiply_add(a: u32, b: u32, c: u64) -> u64 {
    let sum;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("mad.wide.u32 {}, {}, {}, {};", out(reg64) sum, in(reg32) a, in(reg32) b, in(reg64) c, options(pure, nomem))
    };
    sum
}

#[inline(always)]
pub fn multiply_add_signed(a: i32, b: i32, c: u64) -> u64 {
    let sum;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("mad.wide.s32 {}, {}, {}, {};", out(reg64) sum, in(reg32) a, in(reg32) b, in(reg64) c, options(pure, nomem))
    };
    sum
}

#[inline(always)]
pub fn multiply_high(a: u32, b: u32) -> u32 {
    let high;
    // SAFETY: arithmetic on registers.
    unsafe { asm!("mul.hi.u32 {}, {}, {};", out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem)) };
    high
}

#[inline(always)]
pub fn highest_bit(word: u32) -> u32 {
    let bit;
    // SAFETY: arithmetic on registers.
    unsafe { asm!("bfind.u32 {}, {};", out(reg32) bit, in(reg32) word, options(pure, nomem)) };
    bit
}

#[inline(always)]
pub fn shift_right(word: u32, bits: u32) -> u32 {
    let shifted;
    // SAFETY: arithmetic on registers.
    unsafe { asm!("shr.u32 {}, {}, {};", out(reg32) shifted, in(reg32) word, in(reg32) bits, options(pure, nomem)) };
    shifted
}

#[inline(always)]
pub fn reciprocal(value: f32) -> f32 {
    let result;
    // SAFETY: arithmetic on registers.
    unsafe { asm!("rcp.approx.ftz.f32 {}, {};", out(reg32) result, in(reg32) value, options(pure, nomem)) };
    result
}

#[inline(always)]
pub fn byte_of(word: u32, index: u32) -> u32 {
    let byte;
    // SAFETY: arithmetic on registers. The selector takes that byte, and three of zero.
    unsafe {
        asm!("prmt.b32 {}, {}, 0, {};", out(reg32) byte, in(reg32) word, in(reg32) 0x4440 | index, options(nomem))
    };
    byte
}

#[inline(always)]
pub fn spread_half_signs(word: u32) -> u32 {
    let masks;
    // SAFETY: arithmetic on registers. The selector takes the sign of the second byte twice, and then that of the fourth.
    unsafe { asm!("prmt.b32 {}, {}, 0, 0xBB99;", out(reg32) masks, in(reg32) word, options(pure, nomem)) };
    masks
}

#[inline(always)]
pub fn shared_base() -> u32 {
    let base;
    // SAFETY: this only takes the address of the array that the builder declares.
    unsafe { asm!("mov.u32 {}, warpsort_shared;", out(reg32) base, options(pure, nomem)) };
    base
}

/// Calls `access` with the offset of each `width`-byte piece of a `T`.
#[inline(always)]
fn for_each_piece<T>(width: usize, mut access: impl FnMut(usize)) {
    let pieces = (size_of::<T>() / width) as u32;
    let pieces = if const { size_of::<T>() > MOST_UNROLLED_BYTES } { opaque(pieces) } else { pieces };
    for piece in 0..pieces {
        access(piece as usize * width);
    }
}

macro_rules! loads {
    ($load:ident<$($of:ident),*>, $space:literal, $address:ty, $class:ident, $loaded:expr) => {
        #[inline(always)]
        pub unsafe fn $load<$($of: Copy),*>(address: $address) -> T {
            let mut value = MaybeUninit::<T>::uninit();
            let to = value.as_mut_ptr().cast::<u8>();
            // SAFETY: the pieces tile the value, and the caller vouches for the address.
            for_each_piece::<T>(const { $loaded }, |offset| unsafe {
                let from = address + offset as $address;
                let to = to.add(offset);
                macro_rules! load {
                    ($type:literal, $register:ident, $word:ty, $piece:ty) => {{
                        let word: $word;
                        asm!(concat!("ld.", $space, $type, " {}, [{}];"), out($register) word, in($class) from);
                        to.cast::<$piece>().write_unaligned(word as $piece)
                    }};
                }
                match const { $loaded } {
                    1 => load!(".u8", reg32, u32, u8),
                    2 => load!(".u16", reg16, u16, u16),
                    4 => load!(".b32", reg32, u32, u32),
                    8 if const { align_of::<T>() >= 8 } => load!(".b64", reg64, u64, u64),
                    8 => {
                        let (low, high): (u32, u32);
                        asm!(concat!("ld.", $space, ".v2.b32 {{{}, {}}}, [{}];"), out(reg32) low, out(reg32) high, in($class) from);
                        to.cast::<u32>().write_unaligned(low);
                        to.cast::<u32>().add(1).write_unaligned(high);
                    }
                    _ => {
                        let (low, high): (u64, u64);
                        asm!(concat!("ld.", $space, ".v2.b64 {{{}, {}}}, [{}];"), out(reg64) low, out(reg64) high,
                            in($class) from);
                        to.cast::<u64>().write_unaligned(low);
                        to.cast::<u64>().add(1).write_unaligned(high);
                    }
                }
            });
            // SAFETY: every byte was just written.
            unsafe { value.assume_init() }
        }
    };
}

macro_rules! stores {
    ($store:ident, $space:literal, $address:ty, $class:ident, $stored:expr) => {
        #[inline(always)]
        pub unsafe fn $store<T: Copy>(address: $address, value: T) {
            // SAFETY: the pieces tile the value, and the caller vouches for the address.
            for_each_piece::<T>(const { $stored }, |offset| unsafe {
                let from = (&raw const value).cast::<u8>().add(offset);
                let to = address + offset as $address;
                macro_rules! store {
                    ($type:literal, $register:ident, $word:ty, $piece:ty) => {
                        asm!(concat!("st.", $space, $type, " [{}], {};"), in($class) to,
                            in($register) from.cast::<$piece>().read_unaligned() as $word)
                    };
                }
                match const { $stored } {
                    1 => store!(".u8", reg32, u32, u8),
                    2 => store!(".u16", reg16, u16, u16),
                    4 => store!(".b32", reg32, u32, u32),
                    8 if const { align_of::<T>() >= 8 } => store!(".b64", reg64, u64, u64),
                    8 => asm!(concat!("st.", $space, ".v2.b32 [{}], {{{}, {}}};"), in($class) to,
                        in(reg32) from.cast::<u32>().read_unaligned(),
                        in(reg32) from.cast::<u32>().add(1).read_unaligned()),
                    _ => asm!(concat!("st.", $space, ".v2.b64 [{}], {{{}, {}}};"), in($class) to,
                        in(reg64) from.cast::<u64>().read_unaligned(),
                        in(reg64) from.cast::<u64>().add(1).read_unaligned()),
                }
            });
        }
    };
}

loads!(load_global<T>, "global", u64, reg64, access_width::<T>(align_of::<T>()));
loads!(load_streaming<T>, "global.cs", u64, reg64, access_width::<T>(align_of::<T>()));
loads!(load_shared<T, Slot>, "shared", u32, reg32, access_width::<T>(size_of::<Slot>()));
stores!(store_global, "global", u64, reg64, access_width::<T>(align_of::<T>()));
stores!(store_shared, "shared", u32, reg32, access_width::<T>(0));
loads!(load_in_cluster<T>, "shared::cluster", u32, reg32, access_width::<T>(0));
stores!(store_in_cluster, "shared::cluster", u32, reg32, access_width::<T>(0));

/// Where the block of this `rank` in the cluster has what this one has at `address`.
#[inline(always)]
fn in_peer(rank: u32, address: u32) -> u32 {
    let mapped;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("mapa.shared::cluster.u32 {}, {}, {};", out(reg32) mapped, in(reg32) address, in(reg32) rank, options(pure, nomem))
    };
    mapped
}

#[inline(always)]
pub unsafe fn load_from_peer<T: Copy>(rank: u32, address: u32) -> T {
    // SAFETY: the caller vouches for the rank and the address.
    unsafe { load_in_cluster(in_peer(rank, address)) }
}

#[inline(always)]
pub unsafe fn store_to_peer<T: Copy>(rank: u32, address: u32, value: T) {
    // SAFETY: the caller vouches for the rank and the address.
    unsafe { store_in_cluster(in_peer(rank, address), value) }
}

pub use load_global as load_unlisted;
