//! Puts a program's steps on a stream.

use super::driver::{Driver, call};
use super::table::{self, Configuration, Handle, LaunchAttribute};
use crate::error::Result;
use crate::kernels::ParameterRoom;
use crate::plan::{Grid, Launch, Placement, Program, Step};

/// Enqueues the program, whose launches have these `functions`. Captured kernels never start early, since a graph
/// already leaves little gap between launches.
///
/// # Safety
/// The functions' context is current, the stream is live, and so is the program's memory when the work runs.
pub unsafe fn enqueue(
    driver: &Driver,
    stream: Handle,
    program: &Program,
    functions: &[Handle],
    place: Placement,
    is_captured: bool,
) -> Result<()> {
    let mut functions = functions.iter().copied();
    // SAFETY: the caller has made the context current, and keeps the stream and the program's memory alive. Each step
    // touches only that memory.
    program.steps.iter().try_for_each(|step| unsafe {
        match *step {
            Step::Launch(ref kernel) => {
                launch(driver, stream, functions.next().unwrap_or_default(), kernel, place, is_captured)
            }
            Step::Fill { to, bytes, byte } => {
                call!(driver, cuMemsetD8Async(place.moved(to), byte, bytes as usize, stream))
            }
            Step::Copy { from, to, bytes } => {
                call!(driver, cuMemcpyDtoDAsync_v2(place.moved(to), place.moved(from), bytes as usize, stream))
            }
        }
    })
}

unsafe fn launch(
    driver: &Driver,
    stream: Handle,
    function: Handle,
    launch: &Launch,
    place: Placement,
    is_captured: bool,
) -> Result<()> {
    let Grid { blocks, threads, shared_bytes: shared } = launch.grid;
    let mut rooms = [ParameterRoom::EMPTY; 2];
    let parameters = launch.parameters(place, &mut rooms);
    let parameters = parameters.as_ptr();
    let cluster_blocks = launch.attributes.cluster_blocks;
    let starts_early = launch.attributes.starts_early && !is_captured;
    // SAFETY: the context is current, the stream and the program's memory are live, and the signature of the kernel's
    // PTX covers its parameters. A launch starts early only on cards whose kernels wait for the previous launch, and
    // has clusters only if the driver has `cuLaunchKernelEx`.
    unsafe {
        match driver.functions.cuLaunchKernelEx {
            Some(launch_with) if starts_early || cluster_blocks > 1 => {
                let both = [
                    LaunchAttribute::new(table::LAUNCH_STARTS_EARLY, &[1]),
                    LaunchAttribute::new(table::LAUNCH_CLUSTER_BLOCKS, &[cluster_blocks, 1, 1]),
                ];
                let attributes = &both[usize::from(!starts_early)..1 + usize::from(cluster_blocks > 1)];
                let configuration = Configuration {
                    blocks: [blocks, 1, 1],
                    threads: [threads, 1, 1],
                    shared_bytes: shared,
                    stream,
                    attributes: attributes.as_ptr(),
                    attribute_count: attributes.len() as u32,
                };
                driver.check("cuLaunchKernelEx", launch_with(&configuration, function, parameters, 0))
            }
            _ => call!(driver, cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, 0)),
        }
    }
}
