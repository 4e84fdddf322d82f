//! The forms that every sort comes in: keys or pairs, in place or copied, and argsort.

/// Fails to compile if `V` is larger than the kernels can move.
pub(crate) const fn check_value<V>() {
    const { assert!(size_of::<V>() <= 1 << 20, "warpsort: a value must be at most 1 MiB") }
}

/// Defines the sorting methods for a type that has a `caller` field and a method `sort::<K>(name, call, form,
/// extra..)`. `$bounds` is their `where` clause, and `$extra` is an optional final parameter.
macro_rules! sort_forms {
    ([$($bounds:tt)*] $($extra:ident: $type:ty)?) => {
        /// Sorts `keys` in place.
        pub fn sort_keys<K>(&self, keys: &mut impl DeviceWrite<K> $(, $extra: $type)?) -> Result<()> where $($bounds)* {
            let mut call = self.caller.start();
            let form = Form::InPlace { keys: call.write(keys), values: None };
            self.sort::<K>("sort_keys", call, form $(, $extra)?)
        }

        /// Sorts `keys` in place, and moves each of `values` with its key.
        pub fn sort_pairs<K, V: bytemuck::Pod>(
            &self,
            keys: &mut impl DeviceWrite<K>,
            values: &mut impl DeviceWrite<V>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            super::forms::check_value::<V>();
            let mut call = self.caller.start();
            let form = Form::InPlace { keys: call.write(keys), values: Some(call.write(values)) };
            self.sort::<K>("sort_pairs", call, form $(, $extra)?)
        }

        /// Writes the sorted `keys` to `keys_out`.
        pub fn sort_keys_copy<K>(
            &self,
            keys: &impl DeviceRead<K>,
            keys_out: &mut impl DeviceWrite<K>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            let mut call = self.caller.start();
            let form = Form::Copied { keys: [call.read(keys), call.write(keys_out)], values: None };
            self.sort::<K>("sort_keys_copy", call, form $(, $extra)?)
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
            super::forms::check_value::<V>();
            let mut call = self.caller.start();
            let keys = [call.read(keys), call.write(keys_out)];
            let form = Form::Copied { keys, values: Some([call.read(values), call.write(values_out)]) };
            self.sort::<K>("sort_pairs_copy", call, form $(, $extra)?)
        }

        /// Writes, for each position, the index in `keys` of the key that sorts there.
        pub fn argsort<K, I: $crate::Index>(
            &self,
            keys: &impl DeviceRead<K>,
            indices: &mut impl DeviceWrite<I>,
            $($extra: $type,)?
        ) -> Result<()> where $($bounds)* {
            let mut call = self.caller.start();
            let form = Form::Argsort { keys: call.read(keys), indices: call.write_indices(indices) };
            self.sort::<K>("argsort", call, form $(, $extra)?)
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
