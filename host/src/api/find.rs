//! [`DeviceFind`].

use warpsort_kernels::find::Query;
use warpsort_kernels::simt::Address;

use super::call::{Caller, scratch_option};
use crate::kernels::Binding;
use crate::key::{KeyType, index_bytes};
use crate::operands::Operands;
use crate::plan::{self, Plan};
use crate::{Ascending, DeviceRead, DeviceWrite, Error, Gpu, Index, Key, KeyOrder, Order, Result, Test};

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
    rows: usize,
}

impl<'a> DeviceFind<'a> {
    /// Searches ascending haystacks, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), order: Ascending, may_use_scratch: true, rows: 1 }
    }
}

/// Plans the search in one haystack, with scratch or without.
type Search = fn(&mut Plan, &Binding, Query, bool);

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
            let mut operands = Operands::default();
            let query = Query { upper: $upper.into(), ..self.query(&mut operands, haystack, needles, "positions", positions)? };
            self.bound(stringify!($name), plan::find::$plan, operands, query, &self.order.bind())
        }
    )*};
}

impl<'a, O> DeviceFind<'a, O> {
    /// Searches haystacks that are in this order instead.
    pub fn by<P>(self, order: P) -> DeviceFind<'a, P> {
        DeviceFind { caller: self.caller, order, may_use_scratch: self.may_use_scratch, rows: self.rows }
    }

    scratch_option!('a);

    /// Makes the bound searches use no scratch at all, which is slower on large inputs.
    #[must_use]
    pub fn without_scratch(self) -> Self {
        Self { may_use_scratch: false, ..self }
    }

    /// Takes the haystack and the needles of the bound searches as this many equal rows each, end to end. Each needle is
    /// sought in its own row, and its position counts from that row's start, as in `torch.searchsorted`.
    ///
    /// ```
    /// # let gpu = warpsort::Gpu::open()?;
    /// let (haystacks, needles) = (gpu.upload(&[1, 3, 5, 2, 4, 6])?, gpu.upload(&[4, 9, 4, 0])?);
    /// let mut positions = gpu.zeros::<u32>(4)?;
    /// warpsort::DeviceFind::new(&gpu).rows(2).lower_bound(&haystacks, &needles, &mut positions)?;
    /// assert_eq!(gpu.download(&positions)?, [2, 3, 1, 0]);
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    #[must_use]
    pub fn rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    bounds! {
        /// For each needle, the number of keys in `haystack` that sort before it.
        lower_bound = search, false;
        /// For each needle, the number of keys in `haystack` that don't sort after it.
        upper_bound = search, true;
        /// [`lower_bound`](Self::lower_bound) for needles that are sorted too. In a long haystack of keys of 32 bits
        /// and more, it is much faster.
        lower_bound_sorted_values = search_sorted, false;
        /// [`upper_bound`](Self::upper_bound) for needles that are sorted too. In a long haystack of keys of 32 bits
        /// and more, it is much faster.
        upper_bound_sorted_values = search_sorted, true;
    }

    /// Both [`lower_bound`](Self::lower_bound) and [`upper_bound`](Self::upper_bound), for little more than the time of
    /// one: the keys that tie with needle `i` are `begins[i]..ends[i]`.
    pub fn equal_range<K, I: Index>(
        &self,
        haystack: &impl DeviceRead<K>,
        needles: &impl DeviceRead<K>,
        begins: &mut impl DeviceWrite<I>,
        ends: &mut impl DeviceWrite<I>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let mut query = self.query(&mut operands, haystack, needles, "begins", begins)?;
        query.ends = operands.write("ends", ends)?.with_len(query.count * self.rows as u64)?.address;
        self.bound("equal_range", plan::find::search, operands, query, &self.order.bind())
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

    /// The lower bounds of the first row.
    fn query<'b, K, I: Index>(
        &self,
        operands: &mut Operands<'b>,
        haystack: &'b impl DeviceRead<K>,
        needles: &'b impl DeviceRead<K>,
        output_name: &'static str,
        output: &'b mut impl DeviceWrite<I>,
    ) -> Result<Query> {
        let haystack = operands.read("haystack", haystack)?;
        let needles = operands.read("needles", needles)?;
        let positions = operands.write(output_name, output)?.with_len(needles.len)?.address;
        let row_len = |argument, len: u64| match len.is_multiple_of(self.rows as u64) {
            true => Ok(len / self.rows.max(1) as u64),
            false => Err(Error::UnevenRows { argument, len: len as usize, rows: self.rows }),
        };
        let len = row_len("haystack", haystack.len)?;
        Ok(Query {
            haystack: haystack.address,
            len,
            needles: needles.address,
            count: row_len("needles", needles.len)?,
            positions,
            ends: Address::NULL,
            position_bytes: index_bytes::<I>(len)?,
            upper: 0,
        })
    }

    fn bound(&self, name: &str, search: Search, operands: Operands, query: Query, order: &Binding) -> Result<()> {
        self.caller.run(["DeviceFind", name], operands, &|plan| match self.rows {
            1 => search(plan, order, query, self.may_use_scratch),
            rows => plan::find::search_rows(plan, order, query, rows as u64),
        })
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
