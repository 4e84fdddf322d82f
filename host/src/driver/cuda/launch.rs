//! Puts a program's steps on a stream.
//!
//! From Hopper on, a kernel can *start early*: the card sets it up while the last one ends, and its first instruction
//! waits for that one's results. This saves one or two microseconds a launch.

use super::context::Context;
use super::table::{Configuration, Handle, LaunchAttribute, call};
use crate::Result;
use crate::plan::{Grid, Launch, Program, Step};

impl Context {
    /// Enqueues the program on `stream`, or nothing if one of its kernels can't be loaded. In a graph, launches follow
    /// closely anyway, so kernels that are captured never start early.
    ///
    /// # Safety
    /// The context is current, the stream is live, and so is the program's memory when the work runs.
    pub unsafe fn enqueue(&self, stream: Handle, program: &Program, is_captured: bool) -> Result<()> {
        let driver = self.driver;
        let mut functions = self.functions_of(program)?.into_iter();
        let mut is_early = false;
        for step in &program.steps {
            // SAFETY: the caller's contract, and each launch has its own function.
            unsafe {
                match *step {
                    Step::Launch(ref launch) => {
                        self.launch(stream, functions.next().unwrap_or_default(), launch, is_early)
                    }
                    Step::Fill { to, bytes, byte } => call!(driver, cuMemsetD8Async(to, byte, bytes as usize, stream)),
                    Step::Copy { from, to, bytes } => {
                        call!(driver, cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream))
                    }
                }
            }?;
            is_early = self.starts_kernels_early && !is_captured && step.as_launch().is_some();
        }
        Ok(())
    }

    unsafe fn launch(&self, stream: Handle, function: Handle, launch: &Launch, is_early: bool) -> Result<()> {
        let driver = self.driver;
        let Grid { blocks, threads, shared_bytes: shared } = launch.grid;
        let parameters = [launch.arguments.as_ptr(), launch.order.state.as_ptr()];
        let parameters = parameters.as_ptr();
        // SAFETY: as for `enqueue`, and the signature of the kernel's PTX covers its parameters. Where kernels start
        // early, all are loaded with the wait.
        unsafe {
            if launch.is_cooperative {
                call!(
                    driver,
                    cuLaunchCooperativeKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters)
                )
            } else if let Some(launch_with) = driver.functions.cuLaunchKernelEx.filter(|_| is_early) {
                let configuration = Configuration {
                    blocks: [blocks, 1, 1],
                    threads: [threads, 1, 1],
                    shared_bytes: shared,
                    stream,
                    attribute: &LaunchAttribute::STARTS_EARLY,
                    attributes: 1,
                };
                driver.check("cuLaunchKernelEx", launch_with(&configuration, function, parameters, 0))
            } else {
                call!(driver, cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, 0))
            }
        }
    }
}

/// Makes a module's one kernel wait for the results of the last before it does anything.
pub(super) fn with_wait(ptx: &str) -> String {
    /// The first version and the first card that have the instruction.
    const VERSION: &str = ".version 7.8";
    const TARGET: &str = ".target sm_90";
    let (head, body) = ptx.split_once("\n{\n").unwrap_or((ptx, ""));
    let raised = head.lines().map(|line| match line {
        _ if line.starts_with(".version") => line.max(VERSION),
        _ if line.starts_with(".target") => TARGET,
        _ => line,
    });
    raised.chain(["{", "griddepcontrol.wait;", body]).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_wait_comes_first() {
        let ptx = ".version 6.3\n.target sm_75\n.visible .entry a()\n{\nld.global.b32 a, [b];\n{\n}\n}\n";
        let expected = ".version 7.8\n.target sm_90\n.visible .entry a()\n{\ngriddepcontrol.wait;\nld.global.b32 a, [b];\n{\n}\n}\n";
        assert_eq!(super::with_wait(ptx), expected);
    }
}
