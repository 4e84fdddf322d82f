//! [`DeviceFind`].

use warpsort_kernels::find::Query;

use super::call::{Caller, DeviceCount, scratch_option};
use crate::kernels::Binding;
use crate::key::{KeyType, index_bytes};
use crate::operands::{Array, Operands};
use crate::plan::find::Method;
use crate::plan::{self};
use crate::{Ascending, DeviceRead, DeviceWrite, Error, Gpu, Index, Key, KeyOrder, Order, Result, Test};
use warpsort_kernels::find::Pairs;

/// Searches: where needles belong in a sorted haystack, in any [`Order`], the pairs of a join, and the first item that matches.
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
    method: Method,
    haystack_count: Option<DeviceCount<'a>>,
    needle_count: Option<DeviceCount<'a>>,
}

impl<'a> DeviceFind<'a> {
    /// Searches ascending haystacks, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self {
            caller: Caller::new(gpu),
            order: Ascending,
            method: Method::ANY_NEEDLES,
            haystack_count: None,
            needle_count: None,
        }
    }
}

macro_rules! bounds {
    ($($(#[doc = $doc:literal])* $name:ident = $sorted:literal, $upper:literal;)*) => {$(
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
            let method = Method { are_needles_sorted: $sorted, ..self.method };
            self.bound(stringify!($name), method, operands, query, &self.order.bind())
        }
    )*};
}

impl<'a, O> DeviceFind<'a, O> {
    /// Searches haystacks that are in this order instead.
    pub fn by<P>(self, order: P) -> DeviceFind<'a, P> {
        let Self { caller, method, haystack_count, needle_count, .. } = self;
        DeviceFind { caller, order, method, haystack_count, needle_count }
    }

    /// Takes only the first keys of the haystack, of each of its rows, or of the items to find one among: as many as the
    /// one item of `count` says when the call runs on the device.
    ///
    /// If the count is negative or above their number, it is taken as zero, and the next [`Gpu::synchronize`] returns
    /// [`BadCount`](Error::BadCount).
    #[must_use]
    pub fn haystack_count<I: Index>(self, count: &'a impl DeviceRead<I>) -> Self {
        Self { haystack_count: Some(DeviceCount::new(count)), ..self }
    }

    /// The same for the needles. The positions of later ones are not written.
    #[must_use]
    pub fn needle_count<I: Index>(self, count: &'a impl DeviceRead<I>) -> Self {
        Self { needle_count: Some(DeviceCount::new(count)), ..self }
    }

    scratch_option!('a);

    /// Makes the bound searches use no scratch at all, which is slower on large inputs.
    #[must_use]
    pub fn without_scratch(self) -> Self {
        Self { method: Method { may_use_scratch: false, ..self.method }, ..self }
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
        Self { method: Method { rows: rows as u64, ..self.method }, ..self }
    }

    bounds! {
        /// For each needle, the number of keys in `haystack` that sort before it.
        lower_bound = false, false;
        /// For each needle, the number of keys in `haystack` that don't sort after it.
        upper_bound = false, true;
        /// [`lower_bound`](Self::lower_bound) for needles that are sorted too. In a long haystack of keys of 32 bits
        /// and more, it is much faster.
        lower_bound_sorted_values = true, false;
        /// [`upper_bound`](Self::upper_bound) for needles that are sorted too. In a long haystack of keys of 32 bits
        /// and more, it is much faster.
        upper_bound_sorted_values = true, true;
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
        query.ends = operands.write("ends", ends)?.with_len(query.count * self.method.rows)?.address;
        self.bound("equal_range", self.method, operands, query, &self.order.bind())
    }

    /// An inner join: writes both positions of every key in the sorted `haystack` and every needle that tie, ordered by the
    /// needle's position and then the key's. The one item of `count` gets the number of these pairs.
    ///
    /// The two arrays of positions have the same length. If there are more pairs, those that fit and the whole count are
    /// written, and the next [`Gpu::synchronize`] returns [`ShortOutput`](Error::ShortOutput). A join takes its arrays
    /// whole, whatever [`rows`](Self::rows) says, and always uses scratch.
    ///
    /// ```
    /// # let gpu = warpsort::Gpu::open()?;
    /// let (haystack, needles) = (gpu.upload(&[10, 20, 20, 30])?, gpu.upload(&[30, 5, 20])?);
    /// let (mut keys_at, mut needles_at, mut count) = (gpu.zeros::<u32>(3)?, gpu.zeros::<u32>(3)?, gpu.zeros(1)?);
    /// warpsort::DeviceFind::new(&gpu).join(&haystack, &needles, &mut keys_at, &mut needles_at, &mut count)?;
    /// assert_eq!(gpu.download(&keys_at)?, [3, 1, 2]);
    /// assert_eq!(gpu.download(&needles_at)?, [0, 2, 2]);
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn join<K, I: Index>(
        &self,
        haystack: &impl DeviceRead<K>,
        needles: &impl DeviceRead<K>,
        haystack_positions: &mut impl DeviceWrite<I>,
        needle_positions: &mut impl DeviceWrite<I>,
        count: &mut impl DeviceWrite<u64>,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let mut operands = Operands::default();
        let haystack = operands.read("haystack", haystack)?;
        let needles = operands.read("needles", needles)?;
        let query = self.question(&mut operands, haystack, needles)?;
        let of_keys = operands.write("haystack_positions", haystack_positions)?;
        let of_needles = operands.write("needle_positions", needle_positions)?.with_len(of_keys.len)?;
        let pairs = Pairs {
            key_positions: of_keys.holding::<I>(haystack.len.saturating_sub(1))?,
            needle_positions: of_needles.holding::<I>(needles.len.saturating_sub(1))?,
            room: of_keys.len,
            count: operands.write("count", count)?.with_len(1)?.address.cast(),
        };
        let order = self.order.bind();
        self.caller.run(["DeviceFind", "join"], operands, &|plan| plan::join::join(plan, &order, query, pairs))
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
        let rows = self.method.rows;
        let first_row = |mut array: Array| {
            if !array.len.is_multiple_of(rows) {
                return Err(Error::UnevenRows { argument: array.name, len: array.len as usize, rows: rows as usize });
            }
            array.len /= rows.max(1);
            Ok(array)
        };
        let query = self.question(operands, first_row(haystack)?, first_row(needles)?)?;
        Ok(Query { positions, position_bytes: index_bytes::<I>(query.len)?, ..query })
    }

    /// The query with its counts, and nowhere to put answers yet.
    fn question(&self, operands: &mut Operands, haystack: Array, needles: Array) -> Result<Query> {
        let keys_in_use = DeviceCount::length(self.haystack_count.as_ref(), operands, "haystack_count", haystack.len)?;
        let needles_in_use = DeviceCount::length(self.needle_count.as_ref(), operands, "needle_count", needles.len)?;
        Ok(Query::of(haystack.address, keys_in_use, needles.address, needles_in_use))
    }

    fn bound(&self, name: &str, method: Method, operands: Operands, query: Query, order: &Binding) -> Result<()> {
        self.caller.run(["DeviceFind", name], operands, &|plan| plan::find::bounds(plan, order, query, method))
    }

    fn first<K, I: Index>(
        &self,
        name: &str,
        test: &Binding,
        items: &impl DeviceRead<K>,
        position: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut operands = Operands::default();
        let items = operands.read("items", items)?;
        let position = operands.write("position", position)?.with_len(1)?;
        let bytes = index_bytes::<I>(items.len)?;
        let len = DeviceCount::length(self.haystack_count.as_ref(), &mut operands, "haystack_count", items.len)?;
        self.caller.run(["DeviceFind", name], operands, &|plan| {
            plan::find::first(plan, test, items.address, len, position.address, bytes)
        })
    }
}
