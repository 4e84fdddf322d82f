//! [`DeviceFind`].

use super::call::{Call, Caller, IndexLoan, scratch_option};
use crate::op::{Answer, AnyOrder, Find, Op, Search};
use crate::{Ascending, DeviceRead, DeviceWrite, Gpu, Index, Key, KeyOrder, Order, Result, Test};

/// Searches: the positions of *needles* in a sorted *haystack* in any [`Order`], the pairs of a join, and the first
/// item that matches.
///
/// If a haystack isn't sorted in the order, the positions are unspecified, but never exceed its length.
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
    rows: usize,
    may_use_scratch: bool,
    haystack_count: Option<IndexLoan<'a>>,
    needle_count: Option<IndexLoan<'a>>,
}

impl<'a> DeviceFind<'a> {
    /// Searches ascending haystacks, on the stream of `gpu`.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self {
            caller: Caller::new(gpu),
            order: Ascending,
            rows: 1,
            may_use_scratch: true,
            haystack_count: None,
            needle_count: None,
        }
    }
}

macro_rules! bounds {
    ($($(#[doc = $doc:literal])* $name:ident = $sorted:literal, $answer:ident;)*) => {$(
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
            let mut call = self.caller.start();
            let answer = Answer::$answer(call.write_indices(positions));
            self.search(stringify!($name), call, haystack, needles, $sorted, answer)
        }
    )*};
}

impl<'a, O> DeviceFind<'a, O> {
    /// Searches haystacks that are in this order instead.
    pub fn by<P>(self, order: P) -> DeviceFind<'a, P> {
        let Self { caller, rows, may_use_scratch, haystack_count, needle_count, .. } = self;
        DeviceFind { caller, order, rows, may_use_scratch, haystack_count, needle_count }
    }

    /// Searches only the first `count[0]` keys of the haystack, or of each of its rows. It also limits the `items` of
    /// [`find`](Self::find) and [`find_if`](Self::find_if). `count` is a device array of one item, which is read when
    /// the call runs.
    ///
    /// If the count is negative or above the number of keys, it is taken as zero, and the next [`Gpu::synchronize`]
    /// returns [`BadCount`](crate::Error::BadCount).
    #[must_use]
    pub fn haystack_count<I: Index>(self, count: &'a impl DeviceRead<I>) -> Self {
        Self { haystack_count: Some(IndexLoan::to_read(count)), ..self }
    }

    /// Like [`haystack_count`](Self::haystack_count), for the needles. No position is written for a needle past the
    /// count.
    #[must_use]
    pub fn needle_count<I: Index>(self, count: &'a impl DeviceRead<I>) -> Self {
        Self { needle_count: Some(IndexLoan::to_read(count)), ..self }
    }

    scratch_option!('a);

    /// Makes the bound searches use no scratch at all, which is slower on large inputs.
    #[must_use]
    pub fn without_scratch(self) -> Self {
        Self { may_use_scratch: false, ..self }
    }

    /// Splits the haystack and the needles of the bound searches into this many consecutive rows of equal length. Each
    /// needle is searched for in the matching row of the haystack, and its position is relative to that row's start, as
    /// in `torch.searchsorted`.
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
        /// Writes, for each needle, the number of keys in `haystack` that sort before it.
        lower_bound = false, LowerBound;
        /// Writes, for each needle, the number of keys in `haystack` that don't sort after it.
        upper_bound = false, UpperBound;
        /// [`lower_bound`](Self::lower_bound) for needles that are sorted too. In a long haystack of keys of 32 bits
        /// and more, it is much faster.
        lower_bound_sorted_values = true, LowerBound;
        /// [`upper_bound`](Self::upper_bound) for needles that are sorted too. In a long haystack of keys of 32 bits
        /// and more, it is much faster.
        upper_bound_sorted_values = true, UpperBound;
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
        let mut call = self.caller.start();
        let answer = Answer::EqualRange { begins: call.write_indices(begins), ends: call.write_indices(ends) };
        self.search("equal_range", call, haystack, needles, false, answer)
    }

    /// An inner join: for each needle and each key of the sorted `haystack` that ties with it, writes both positions.
    /// The pairs are ordered by the needle's position and then the key's. `count[0]` receives the number of pairs.
    ///
    /// The two arrays of positions must have the same length. If there are more pairs than they hold, the call writes
    /// the pairs that fit and the full count, and the next [`Gpu::synchronize`] returns
    /// [`ShortOutput`](crate::Error::ShortOutput). A join returns [`BadOption`](crate::Error::BadOption) for
    /// [`rows`](Self::rows) and [`without_scratch`](Self::without_scratch).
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
        let mut call = self.caller.start();
        let answer = Answer::Join {
            haystack_positions: call.write_indices(haystack_positions),
            needle_positions: call.write_indices(needle_positions),
            count: call.write(count),
        };
        self.search("join", call, haystack, needles, false, answer)
    }

    /// Writes the index of the first item that satisfies `predicate` to `position[0]`, or the number of items if there
    /// is no match. It stops soon after the first match.
    pub fn find_if<K, I: Index>(
        &self,
        items: &impl DeviceRead<K>,
        predicate: impl Test<K>,
        position: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        self.first("find_if", predicate.erase(), &[], items, position)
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
        self.first("find", AnyOrder::BuiltIn(self.order.into().on::<K>()), bytemuck::bytes_of(&value), items, position)
    }

    fn search<'b, K>(
        &self,
        name: &str,
        mut call: Call<'b>,
        haystack: &'b impl DeviceRead<K>,
        needles: &'b impl DeviceRead<K>,
        are_needles_sorted: bool,
        answer: Answer,
    ) -> Result<()>
    where
        O: Order<K>,
    {
        let search = Search {
            order: call.order(self.order.erase()),
            haystack: call.read(haystack),
            haystack_count: call.option(&self.haystack_count),
            needles: call.read(needles),
            needle_count: call.option(&self.needle_count),
            rows: self.rows,
            are_needles_sorted,
            may_use_scratch: self.may_use_scratch,
            answer,
        };
        call.run(["DeviceFind", name], Op::Search(search))
    }

    fn first<K, I: Index>(
        &self,
        name: &str,
        test: AnyOrder,
        value: &[u8],
        items: &impl DeviceRead<K>,
        position: &mut impl DeviceWrite<I>,
    ) -> Result<()> {
        let mut call = self.caller.start();
        let find = Find {
            test: call.order(test),
            value: std::array::from_fn(|index| value.get(index).copied().unwrap_or_default()),
            items: call.read(items),
            haystack_count: call.option(&self.haystack_count),
            rows: self.rows,
            position: call.write_indices(position),
        };
        call.run(["DeviceFind", name], Op::Find(find))
    }
}
