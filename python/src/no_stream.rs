//! Takes the place of `stream.rs` in a build with only the emulator, which has no streams to lend.

use crate::call::Call;
use crate::failure::Result;

pub enum Planned {}

impl Planned {
    pub unsafe fn new(_: usize, _: usize, _: &Call) -> Result<Self> {
        let found = "a build with only the emulator".into();
        Err(warpsort::Error::Unsupported { needed: "the driver for device arrays", found }.into())
    }

    pub fn scratch_bytes(&self) -> usize {
        match *self {}
    }

    pub unsafe fn enqueue(self, _: u64) -> Result<()> {
        match self {}
    }
}
