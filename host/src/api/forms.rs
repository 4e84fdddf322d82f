//! The forms that every sort comes in: keys or pairs, in place or copied, and argsort.

use warpsort_kernels::block::Arrays;

use crate::kernels::Binding;
use crate::operands::{Array, Operands};
use crate::plan::SortData;
use crate::{DeviceRead, DeviceWrite, Result};

/// An input and its output, which in place are the same array.
pub type InAndOut = (Array, Array);

impl<'a> Operands<'a> {
    pub(super) fn in_place<T>(&mut self, name: &'static str, array: &'a mut impl DeviceWrite<T>) -> Result<InAndOut> {
        self.write(name, array).map(|array| (array, array))
    }

    pub(super) fn copied<T>(
        &mut self,
        names: [&'static str; 2],
        from: &'a impl DeviceRead<T>,
        to: &'a mut impl DeviceWrite<T>,
    ) -> Result<InAndOut> {
        let from = self.read(names[0], from)?;
        Ok((from, self.write(names[1], to)?.with_len(from.len)?))
    }
}

impl SortData {
    pub(super) fn keys(order: Binding, (from, to): InAndOut, in_place: bool) -> Self {
        let [input, output] = [from, to].map(|keys| Arrays { keys: keys.address, ..Arrays::default() });
        Self { in_place, ..Self::copied(order, from.len, input, output) }
    }

    pub(super) fn with_values<V>(mut self, (from, to): InAndOut) -> Result<Self> {
        const { assert!(size_of::<V>() <= 1 << 20, "warpsort: a value must be at most 1 MiB") };
        self.input.values = from.with_len(self.len)?.address;
        self.output.values = to.address;
        Ok(Self { value_bytes: size_of::<V>() as u64, ..self })
    }

    pub(super) fn argsort(order: Binding, keys: Array, indices: Array, index_bytes: u32) -> Result<Self> {
        let output = Arrays { values: indices.with_len(keys.len)?.address, ..Arrays::default() };
        Ok(Self { output, index_bytes, ..Self::keys(order, (keys, keys), false) })
    }
}

/// The sorting methods of a type that has `caller`, `bind::<K>()` and `sort(name, operands, data, extra..)`. They take
/// keys that meet `$bounds`, and end with the `$extra` parameter.
macro_rules! sort_forms {
    ([$($bounds:tt)*] $($extra:ident: $type:ty)?) => {
        /// Sorts `keys` in place.
        pub fn sort_keys<K>(&self, keys: &mut impl DeviceWrite<K> $(, $extra: $type)?) -> Result<()> where $($bounds)* {
            let mut operands = Operands::default();
            let data = SortData::keys(self.bind::<K>()?, operands.in_place("keys", keys)?, true);
            self.sort("sort_keys", operands, &data $(, $extra)?)
        }

        /// Sorts `keys` in place, and moves each of `values` with its key.
        pub fn sort_pairs<K, V: bytemuck::Pod>(
            &self,
            keys: &mut impl DeviceWrite<K>,
            values: &mut impl DeviceWrite<V>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            let mut operands = Operands::default();
            let data = SortData::keys(self.bind::<K>()?, operands.in_place("keys", keys)?, true);
            let data = data.with_values::<V>(operands.in_place("values", values)?)?;
            self.sort("sort_pairs", operands, &data $(, $extra)?)
        }

        /// Writes the sorted `keys` to `keys_out`.
        pub fn sort_keys_copy<K>(
            &self,
            keys: &impl DeviceRead<K>,
            keys_out: &mut impl DeviceWrite<K>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            let mut operands = Operands::default();
            let data = SortData::keys(self.bind::<K>()?, operands.copied(["keys", "keys_out"], keys, keys_out)?, false);
            self.sort("sort_keys_copy", operands, &data $(, $extra)?)
        }

        /// Writes the sorted `keys` to `keys_out`, and their `values` to `values_out`.
        pub fn sort_pairs_copy<K, V: bytemuck::Pod>(
            &self,
            keys: &impl DeviceRead<K>,
            values: &impl DeviceRead<V>,
            keys_out: &mut impl DeviceWrite<K>,
            values_out: &mut impl DeviceWrite<V>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            let mut operands = Operands::default();
            let data = SortData::keys(self.bind::<K>()?, operands.copied(["keys", "keys_out"], keys, keys_out)?, false);
            let data = data.with_values::<V>(operands.copied(["values", "values_out"], values, values_out)?)?;
            self.sort("sort_pairs_copy", operands, &data $(, $extra)?)
        }

        /// Writes, for each position, the index in `keys` of the key that sorts there.
        pub fn argsort<K, I: $crate::Index>(
            &self,
            keys: &impl DeviceRead<K>,
            indices: &mut impl DeviceWrite<I>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            let mut operands = Operands::default();
            let keys = operands.read("keys", keys)?;
            let indices = operands.write("indices", indices)?;
            let index_bytes = $crate::key::index_bytes::<I>(keys.len.saturating_sub(1))?;
            self.sort("argsort", operands, &SortData::argsort(self.bind::<K>()?, keys, indices, index_bytes)? $(, $extra)?)
        }

        /// CUB's name for [`sort_keys`](Self::sort_keys): every sort here is stable.
        pub fn stable_sort_keys<K>(&self, keys: &mut impl DeviceWrite<K> $(, $extra: $type)?) -> Result<()> where $($bounds)* {
            self.sort_keys(keys $(, $extra)?)
        }

        /// CUB's name for [`sort_pairs`](Self::sort_pairs): every sort here is stable.
        pub fn stable_sort_pairs<K, V: bytemuck::Pod>(
            &self,
            keys: &mut impl DeviceWrite<K>,
            values: &mut impl DeviceWrite<V>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            self.sort_pairs(keys, values $(, $extra)?)
        }

        /// CUB's name for [`sort_keys_copy`](Self::sort_keys_copy): every sort here is stable.
        pub fn stable_sort_keys_copy<K>(
            &self,
            keys: &impl DeviceRead<K>,
            keys_out: &mut impl DeviceWrite<K>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            self.sort_keys_copy(keys, keys_out $(, $extra)?)
        }
    };
}

pub(super) use sort_forms;
