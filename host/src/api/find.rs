//! [`DeviceFind`].

use warpsort_kernels::find::Query;

use super::call::{Caller, scratch_option};
use crate::kernels::Binding;
use crate::key::{KeyType, index_bytes};
use crate::operands::Operands;
use crate::plan::{self, Plan};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Index, Key, KeyOrder, Order, Result, Test};

/// Searches: where needles belong in a sorted haystack, in any [`Order`], and the first item that matches.
///
/// If a haystack isn't sorted in the order, the positions are unspecified, but at most its length.
///
/// ```
/// use warpsort::{DeviceFind, Gpu};
///
/// let gpu = Gpu::open()?;
/// let (haystack, needles) = (gpu.upload(&[10, 20, 20, 30])?, gpu.upload(&[35, 20, 5])?);
/// let mut positions = gpu.zeros::<u32>(3)?;
/// DeviceFind::new(&gpu).lower_bound(&haystack, &needles, &mut positions)?;
/// assert_eq!(gpu.download(&positions)?, [4, 1, 0]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceFind<'a, O = Ascending> {
    caller: Caller<'a>,
    order: O,
    may_use_scratch: bool,
}

impl<'a> DeviceFind<'a> {
    /// Searches ascending haystacks, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), order: Ascending, may_use_scratch: true }
    }
}

macro_rules! bounds {
    ($($(#[doc = $doc:literal])* $name:ident = $plan:ident, $upper:literal;)*) => {$(
        $(#[doc = $doc])*
        pub fn $name<K, I: Index>(
            &self,
            haystack: &impl DeviceRead<K>,
            needles: &impl DeviceRead<K>,
            positions: &mut impl DeviceWrite<I>,
        ) -> Result<()>
        where
            O: Order<K>,
        {
            self.bound(stringify!($name), plan::find::$plan, $upper, haystack, needles, positions)
        }
    )*};
}

impl<'a, O> DeviceFind<'a, O> {
    /// Searches haystacks that are in this order instead.
    pub fn by<P>(self, order: P) -> DeviceFind<'a, P> {
        DeviceFind { caller: self.caller, order, may_use_scratch: self.may_use_scratch }
    }

    scratch_option!('a);

    /// Makes the four bound searches use no scratch at all, which is slower on large inputs.
    #[must_use]
    pub fn without_scratch(self) -> Self {
        Self { may_use_scratch: false, ..self }
    }

    bounds! {
        /// For each needle, the number of keys in `haystack` that sort before it.
        lower_bound = search, false;
        /// For each needle, the number of keys in `haystack` that don't sort after it.
        upper_bound = search, true;
        /// [`lower_bound`](Self::lower_bound) for needles that are sorted too. On keys of 32 bits and more it is much
        /// faster.
        lower_bound_sorted_values = search_sorted, false;
        /// [`upper_bound`](Self::upper_bound) for needles that are sorted too. On keys of 32 bits and more it is much
        /// faster.
        upper_bound_sorted_values = search_sorted, true;
    }

    /// Writes the index of the first item that meets `predicate`, or the length if none does, to the one item of
    /// `position`. It stops soon after the first match.
    pub fn find_if<K, I: Index>(
        &self,
        items: &impl DeviceRead<K>,
        predicate: impl Test<K>,
        position: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.first("find_if", &predicate.bind(), items, position)
    }

    /// [`find_if`](Self::find_if) for the first item that ties with `value` in the order. So by default any NaN finds
    /// any other, and `0.0` finds `-0.0`. The items need not be sorted.
    pub fn find<K: Key, I: Index>(
        &self,
        items: &impl DeviceRead<K>,
        value: K,
        position: &mut impl DeviceWrite<I>,
    ) -> Result<()>
    where
        O: Copy + Into<KeyOrder>,
    {
        let test = Binding::built_in(KeyType::of::<K>(), self.order.into().of::<K>(), Some(bytemuck::bytes_of(&value)));
        self.first("find", &test, items, position)
    }

    fn bound<K, I: Index>(
        &self,
        name: &str,
        search: fn(&mut Plan, &Binding, Query, bool),
        upper: bool,
        haystack: &impl DeviceRead<K>,
        needles: &impl DeviceRead<K>,
        positions: &mut impl DeviceWrite<I>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let (haystack, needles) = (operands.read("haystack", haystack)?, operands.read("needles", needles)?);
        let query = Query {
            haystack: haystack.address,
            len: haystack.len,
            needles: needles.address,
            count: needles.len,
            positions: operands.write("positions", positions)?.with_len(needles.len)?.address,
            position_bytes: index_bytes::<I>(haystack.len)?,
            upper: upper.into(),
        };
        let order = self.order.bind();
        self.caller.run(["DeviceFind", name], operands, &|plan| search(plan, &order, query, self.may_use_scratch))
    }

    fn first<K, I: Index>(
        &self,
        name: &str,
        test: &Binding,
        items: &impl DeviceRead<K>,
        position: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut operands = Operands::default();
        let (items, position) = (operands.read("items", items)?, operands.write("position", position)?.with_len(1)?);
        let bytes = index_bytes::<I>(items.len)?;
        self.caller.run(["DeviceFind", name], operands, &|plan| {
            plan::find::first(plan, test, items.address, items.len, position.address, bytes)
        })
    }
}
