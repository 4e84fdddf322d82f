//! Stands in for the emulator in a build without it. The host still compiles the kernels, for their types and
//! constants, but never runs them.

pub enum Access {
    Load,
    Store,
    Atomic,
    AtomicLoad,
}

macro_rules! absent {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {$(
        /// Only a kernel can call this.
        pub fn $name($(_: $type),*) -> $result {
            panic!("device memory and intrinsics can only be used inside a kernel")
        }
    )*};
}

absent! {
    thread_idx() -> u32;
    block_idx() -> u32;
    block_dim() -> u32;
    grid_dim() -> u32;
    let_others_run() -> ();
    barrier(bool) -> bool;
    cluster_barrier() -> ();
    publishing_barrier() -> ();
    count_sends_as_ordered() -> ();
    let_next_launch_start() -> ();
    acquire_earlier_launches() -> ();
    wait_for_previous_launch() -> ();
    warp_barrier() -> ();
    exchange(u32) -> [u32; 32];
    shared(u32, usize, usize, Access) -> *mut u8;
    peer_shared(u32, u32, usize, usize, Access) -> *mut u8;
    global(u64, usize, usize, Access) -> *mut u8;
    unlisted(u64, usize) -> *const u8;
}
