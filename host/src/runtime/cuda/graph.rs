//! Programs as a CUDA graph.

use std::sync::Arc;

use super::driver::call;
use super::launch;
use super::ordered::OrderedStream;
use super::table::{self, Handle};
use crate::error::{Error, Result};
use crate::plan::Placement;
use crate::runtime::Planned;
use crate::runtime::backend::{Footprint, Replay};

pub struct CudaGraph {
    runnable: Handle,
    queue: Arc<OrderedStream>,
}

impl CudaGraph {
    /// Captures the calls' programs on a stream of their own, which no other work can see or disturb.
    pub fn new(queue: Arc<OrderedStream>, calls: &[(&Planned, Placement)]) -> Result<Self> {
        let context = queue.context();
        let driver = context.driver;
        let _entered = context.enter()?;
        context
            .modules
            .load(&mut calls.iter().flat_map(|(call, _)| call.program.launches()).map(|launch| launch.kernel()))?;
        let functions = calls.iter().map(|(call, _)| context.modules.functions_of(call)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the stream and the graph are ours, and each is destroyed after its last use. Nothing runs.
        let runnable = unsafe {
            let stream = call!(driver, cuStreamCreate(out, table::STREAM_NON_BLOCKING))?;
            let mut graph = 0;
            let captured = call!(driver, cuStreamBeginCapture_v2(stream, table::CAPTURE_RELAXED)).and_then(|()| {
                let enqueued = calls.iter().zip(&functions).try_for_each(|(&(call, place), functions)| {
                    launch::enqueue(driver, stream, &call.program, functions, place, true)
                });
                enqueued.and(call!(driver, cuStreamEndCapture(stream, &raw mut graph)))
            });
            let runnable = captured.and_then(|()| call!(driver, cuGraphInstantiate_v2(out, graph, 0, 0, 0)));
            if graph != 0 {
                _ = call!(driver, cuGraphDestroy(graph));
            }
            _ = call!(driver, cuStreamDestroy_v2(stream));
            runnable?
        };
        Ok(Self { runnable, queue })
    }
}

impl Replay for CudaGraph {
    unsafe fn replay(&self, footprint: &Footprint) -> Result<()> {
        self.queue.in_order(footprint, |is_captured| {
            if is_captured {
                return Err(Error::Capturing { stream: "the stream of this graph" });
            }
            // SAFETY: the caller keeps all memory that the graph uses alive, and `self` keeps the graph and the stream
            // alive.
            unsafe { call!(self.queue.context().driver, cuGraphLaunch(self.runnable, self.queue.handle)) }
        })
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        let context = self.queue.context();
        let _entered = context.enter();
        // SAFETY: the graph is ours, and the driver lets its launches finish.
        _ = unsafe { call!(context.driver, cuGraphExecDestroy(self.runnable)) };
    }
}
