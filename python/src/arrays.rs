//! A call's tensors, as arrays that the device can reach.

use std::alloc::Layout;

use warpsort::untyped::{Array, IndexType, Indices};
use warpsort::{Buffer, Gpu};

use crate::failure::{Failure, Result};
use crate::tensor::Tensor;

/// Gives each tensor's array. Those on the host are copied to a device, and its outputs are copied back at the end.
pub struct Arrays<'g, 'a> {
    /// `None` if the tensors are on a device already.
    gpu: Option<&'g Gpu>,
    /// The copies, each with the output that it stands for, if any.
    copies: Vec<(Buffer<u8>, Option<&'a Tensor>)>,
}

impl<'g, 'a> Arrays<'g, 'a> {
    pub fn new(gpu: Option<&'g Gpu>) -> Self {
        Self { gpu, copies: Vec::new() }
    }

    /// An input with any strides. All other tensors must be contiguous.
    pub fn strided(&mut self, tensor: &'a Tensor) -> Result<Array> {
        self.place(tensor, true, false)
    }

    pub fn input(&mut self, tensor: &'a Tensor) -> Result<Array> {
        self.place(packed(tensor)?, true, false)
    }

    pub fn output(&mut self, tensor: &'a Tensor) -> Result<Array> {
        self.place(packed(tensor)?, false, true)
    }

    pub fn in_place(&mut self, tensor: &'a Tensor) -> Result<Array> {
        self.place(packed(tensor)?, true, true)
    }

    pub fn input_indices(&mut self, tensor: &'a Tensor) -> Result<Indices> {
        Ok(Indices { array: self.input(tensor)?, index_type: index_type(tensor) })
    }

    pub fn output_indices(&mut self, tensor: &'a Tensor) -> Result<Indices> {
        Ok(Indices { array: self.output(tensor)?, index_type: index_type(tensor) })
    }

    /// The same, for an output that may not be wanted.
    pub fn optional_indices(&mut self, tensor: Option<&'a Tensor>) -> Result<Option<Indices>> {
        tensor.map(|tensor| self.output_indices(tensor)).transpose()
    }

    /// An output whose first 8 bytes get one `u64`, a type that JAX lacks by default.
    pub fn output_word(&mut self, tensor: &'a Tensor) -> Result<Array> {
        let start = self.start_of(packed(tensor)?, false, true)?;
        Ok(Array::new(start, usize::from(tensor.places::<u8>().len() >= 8), Layout::new::<u64>()))
    }

    /// Two inputs, and the output that they merge into.
    pub fn merged(&mut self, [first, second, output]: [&'a Tensor; 3]) -> Result<[Array; 3]> {
        Ok([self.input(first)?, self.input(second)?, self.output(output)?])
    }

    fn place(&mut self, tensor: &'a Tensor, is_read: bool, is_written: bool) -> Result<Array> {
        Ok(Array::new(self.start_of(tensor, is_read, is_written)?, tensor.len, tensor.key_type.layout))
    }

    fn start_of(&mut self, tensor: &'a Tensor, is_read: bool, is_written: bool) -> Result<u64> {
        let Some(gpu) = self.gpu else { return Ok(tensor.start) };
        // SAFETY: with a `gpu` the tensor is on the host, and its owner keeps it alive during the call.
        let bytes = unsafe { &*tensor.places::<u8>() };
        let copy = if is_read { gpu.upload(bytes) } else { gpu.zeros(bytes.len()) }?;
        let start = copy.address();
        self.copies.push((copy, is_written.then_some(tensor)));
        Ok(start)
    }

    /// Waits for the call, and copies its outputs to the host.
    pub fn copy_back(self, gpu: &Gpu) -> Result<()> {
        let mut outputs = self.copies.iter().filter_map(|(copy, output)| Some((copy, (*output)?)));
        // SAFETY: the outputs are on the host, and new, so nothing else refers to them.
        Ok(outputs.try_for_each(|(copy, output)| gpu.read(copy, unsafe { &mut *output.places::<u8>() }))?)
    }
}

fn packed(tensor: &Tensor) -> Result<&Tensor> {
    if tensor.is_packed() { Ok(tensor) } else { Err(Failure::Value("this call needs contiguous arrays".into())) }
}

/// Every library's indices are signed.
fn index_type(tensor: &Tensor) -> IndexType {
    if tensor.item_bytes() == 4 { IndexType::of::<i32>() } else { IndexType::of::<i64>() }
}
