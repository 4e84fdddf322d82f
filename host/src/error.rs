//! Everything that can go wrong.

/// The result of a warpsort call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A call with bad arguments fails before anything is written.
///
/// Those marked *found on the device* are about an earlier call's data. [`Gpu::synchronize`](crate::Gpu::synchronize) returns
/// them, or a later call on the stream does if one has arrived by then. That call then does nothing.
///
/// Fields named `argument`, `first` and `second` hold the names of the call's parameters.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let error = warpsort::sort_pairs(&gpu, &mut gpu.upload(&[2, 1])?, &mut gpu.upload(&[7u8])?).unwrap_err();
/// assert_eq!(error.to_string(), "`values` has 1 items, but this call needs 2");
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    /// An array is longer or shorter than the others require.
    #[error("`{argument}` has {len} items, but this call needs {expected}")]
    Length { argument: &'static str, len: usize, expected: usize },
    /// An untyped array's items have another size than the call's other arguments imply.
    #[error("`{argument}` has items of {bytes} bytes, but this call needs {expected}")]
    ItemSize { argument: &'static str, bytes: usize, expected: usize },
    /// An option was set that the call can't honour.
    #[error("`{call}` can't be used with `{option}`")]
    BadOption { option: &'static str, call: &'static str },
    /// An array can't be cut into as many equal rows as the call has.
    #[error("`{argument}` has {len} items, which don't make {rows} equal rows")]
    UnevenRows { argument: &'static str, len: usize, rows: usize },
    /// An array that is written shares memory with another.
    #[error("`{first}` and `{second}` overlap in memory")]
    Aliased { first: &'static str, second: &'static str },
    /// An array's address doesn't suit its type.
    #[error("`{argument}` starts at {address:#x}, which is not a multiple of {align}")]
    Misaligned { argument: &'static str, address: u64, align: usize },
    /// An array belongs to another device or context, or to the host, or is a placeholder.
    #[error("`{argument}`, at {address:#x}, is not memory of {device}")]
    ForeignMemory { argument: &'static str, address: u64, device: String },
    /// A slice reaches past its array.
    #[error("the range {start}..{end} doesn't lie within {len} items")]
    Range { start: usize, end: usize, len: usize },
    /// The caller's scratch is smaller than [`Gpu::scratch_bytes`](crate::Gpu::scratch_bytes).
    #[error("the scratch has {len} bytes, but this call needs {needed}")]
    ShortScratch { len: usize, needed: usize },
    /// The index type can't hold every result.
    #[error("this call can give the index {largest}, which doesn't fit `{index_type}`")]
    IndexTooNarrow { index_type: &'static str, largest: u64 },
    /// A sort's bits aren't a range within an integer key in a built-in order.
    #[error("can't sort `{key_type}` by bits {start}..{end}: the range must lie within an integer key")]
    BitRange { start: u32, end: u32, key_type: &'static str },
    /// A tensor has no such axis.
    #[error("there is no axis {axis} in a shape with {dimensions} dimensions")]
    Axis { axis: isize, dimensions: usize },
    /// A tensor has more items than any device could hold.
    #[error("the shape {shape:?} has more items than any device can hold")]
    ShapeTooLarge { shape: Vec<usize> },
    /// Some item of a strided tensor lies outside its array.
    #[error("the shape, strides and offset reach from item {lowest} to item {highest}, but `keys` has {len} items")]
    Strides { lowest: i128, highest: i128, len: usize },
    /// A partition's position, or a rank to select, lies outside the axis.
    #[error("there is no rank {kth} along an axis of length {len}")]
    Kth { kth: isize, len: usize },
    /// The axis has fewer than `k` items.
    #[error("can't take the top {k} along an axis of length {len}")]
    TopK { k: usize, len: usize },
    /// A top-p, or a top-k with ragged rows, has longer rows than it can take.
    #[error("rows have {len} places, but a top-p or a ragged top-k takes at most {most}")]
    RowTooLong { len: usize, most: usize },
    /// A table has no column, or is past a limit.
    #[error("can't sort {rows} rows by {columns} columns: a table has 1 to 4,096 columns, and fewer than 2^31 rows")]
    TableShape { rows: usize, columns: usize },
    /// A column is longer or shorter than the first.
    #[error("column {column} has {len} rows, but the first has {rows}")]
    ColumnLength { column: usize, len: usize, rows: usize },
    /// A column's bitmap of values or of nulls ends before its last row.
    #[error("a bitmap of column {column} has {len} bytes, but its rows need {needed}")]
    ShortBitmap { column: usize, len: usize, needed: usize },
    /// A column's bytes are no whole number of values.
    #[error("column {column} has {len} bytes, which don't make values of {width} bytes each")]
    ColumnWidth { column: usize, len: usize, width: usize },
    /// An Arrow array has a type that warpsort has no order for.
    #[error("can't sort by column {column}, whose type is {data_type}")]
    ColumnType { column: usize, data_type: String },
    /// An array is larger than any device's memory.
    #[error("`{argument}` has {len} items, which is more than any device can hold")]
    TooLarge { argument: &'static str, len: usize },
    /// An allocation failed.
    #[error("the device is out of memory: can't allocate {bytes} bytes")]
    OutOfMemory { bytes: usize },
    /// Pinning host memory failed, or allocating the copy that a sort in pieces needs.
    #[error("the host is out of memory: can't allocate {bytes} bytes")]
    OutOfHostMemory { bytes: usize },
    /// A sort of host memory can't work within its [`budget`](crate::host::HostSort::budget).
    #[error("a budget of {budget} bytes on the device is too small for this sort, which needs at least {least}")]
    BudgetTooSmall { budget: usize, least: usize },
    /// The progress callback of a sort of host memory stopped it.
    #[error("the sort was cancelled; its input still holds every item")]
    Cancelled,
    /// The device died while a sort of host memory in place was copying its results back.
    #[error("the device failed while results were being copied over the input, which may have lost items: {cause}")]
    ItemsLost { cause: Box<Error> },
    /// Found on the device: a segmented call had offsets that fall or leave the array, and changed nothing.
    #[error("segment {segment} has offsets that fall or lie outside the {len} keys; the data was left untouched")]
    BadOffsets { segment: usize, len: usize },
    /// Found on the device: a call's count on the device was out of range, and was taken as zero.
    #[error("the count is {count}, but the arrays have room for 0 to {capacity} items; the data was left untouched")]
    BadCount { count: i64, capacity: usize },
    /// Found on the device: a top-k or a top-p had a number on the device that is out of range for this row, or a NaN.
    #[error("`{argument}` is out of range for row {row}, which was left blank")]
    BadRow { argument: &'static str, row: usize },
    /// Found on the device: a call had more runs or pairs than its outputs have room for. It wrote those that fit, and the
    /// whole count. Only a wait returns this one.
    #[error("there are {needed} results, but the output has room for {capacity}; those that fit were written")]
    ShortOutput { needed: u64, capacity: usize },
    /// Found on the device: this is the first index of a gather that is out of range. Their outputs were not written.
    #[error("item {position} of `indices` lies outside the {len} values")]
    BadIndex { position: usize, len: usize },
    /// Found on the device: this is the first length that no offset can follow. Later offsets are `largest`.
    #[error("item {position} of `lengths` is negative, or brings their sum above {largest}")]
    BadLength { position: usize, largest: u64 },
    /// Found on the device: this is the first string of a table that has bad offsets. Each such one was sorted as empty.
    #[error("row {row} of column {column} has offsets that fall or lie outside the data; it was sorted as empty")]
    BadString { column: usize, row: usize },
    /// Found on the device: a segmented sort had ranges that overlap, and changed nothing.
    #[error("segments {first} and {second} overlap; the data was left untouched")]
    OverlappingSegments { first: usize, second: usize },
    /// Device memory holds bits that are no value of the type, such as a `bool` of 2.
    #[error("the device holds bits that are no valid `{item_type}`")]
    InvalidBits { item_type: &'static str },
    /// A comparator's PTX was built from other source than its host code.
    #[error(
        "the PTX of `{name}` was built for another type, layout or version of warpsort; rebuild it with `warpsort-build`"
    )]
    WrongPtx { name: &'static str },
    /// The driver's library is missing, or isn't NVIDIA's.
    #[error("can't load NVIDIA's driver, `{library}`. Is it installed? ({cause})")]
    NoDriver { library: String, cause: String },
    /// The process was forked from one that had used CUDA.
    #[error(
        "CUDA can't be used in a process that was forked after its parent used it; start workers with `spawn` instead"
    )]
    Forked,
    /// There is no such GPU.
    #[error("there is no CUDA device {ordinal}: the driver sees {count}")]
    NoDevice { ordinal: usize, count: usize },
    /// The driver or the card is too old, or they lack something.
    #[error("warpsort needs {needed}, but found {found}")]
    Unsupported { needed: &'static str, found: String },
    /// A stream, or that of a `cudarc` array, belongs to another context than the [`Gpu`](crate::Gpu).
    #[error("the stream belongs to another context; open that with `Gpu::from_stream`")]
    ForeignStream,
    /// The call would have to wait for a stream that you are capturing, or for a call that
    /// [`Gpu::capture`](crate::Gpu::capture) has recorded. The capture is unharmed.
    #[error("can't wait for {stream} while a graph is being captured on it")]
    Capturing { stream: &'static str },
    /// A call in a [`Graph`](crate::Graph) uses memory that the graph doesn't hold, or holds only for reading.
    #[error("the graph uses `{argument}`, which is not among its arrays, or is written but not borrowed with `&mut`")]
    NotBorrowed { argument: &'static str },
    /// A driver call failed. `code` is its `CUresult`.
    #[error("{call} failed with CUDA error {code}: {message}")]
    Driver { call: &'static str, code: i32, message: String },
    /// The emulator caught a kernel, or a comparator in it, doing something wrong.
    #[error("the emulator stopped `{kernel}`: {message}")]
    Emulator { kernel: String, message: String },
}
