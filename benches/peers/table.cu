// cuDF's method for tables: CUB's merge sort of row numbers, with a comparator on the columns. Each schema has its own
// comparator here, which spares it cuDF's choice of types at run time. Columns of numbers can also be radix sorted in turn.
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cuda/iterator>

#include "peers.cuh"

template <class T>
__device__ int sign(T a, T b) {
  return (b < a) - (a < b);
}

// Each of these is laid out as the addresses of its arrays, which `benches/src/tables.rs` lists in the same order.
template <class T, int DIRECTION = 1>
struct Numbers {
  const T* values;
  __device__ int operator()(uint32_t a, uint32_t b) const { return DIRECTION * sign(values[a], values[b]); }
};

struct NullsLast {
  Numbers<int64_t> numbers;
  const uint8_t* valid;
  __device__ int operator()(uint32_t a, uint32_t b) const {
    int has_a = valid[a >> 3] >> (a & 7) & 1, has_b = valid[b >> 3] >> (b & 7) & 1;
    return has_a & has_b ? numbers(a, b) : has_b - has_a;
  }
};

struct Strings {
  const int* offsets;
  const uint8_t* data;
  __device__ int operator()(uint32_t a, uint32_t b) const {
    int at_a = offsets[a], at_b = offsets[b];
    int len_a = offsets[a + 1] - at_a, len_b = offsets[b + 1] - at_b;
    for (int depth = 0; depth < min(len_a, len_b); depth++) {
      if (int order = data[at_a + depth] - data[at_b + depth]) return order;
    }
    return len_a - len_b;
  }
};

template <class First, class Rest>
struct Then {
  First first;
  Rest rest;
  __device__ int operator()(uint32_t a, uint32_t b) const {
    int order = first(a, b);
    return order ? order : rest(a, b);
  }
};

template <class T, int COUNT>
struct Several {
  Numbers<T> columns[COUNT];
  __device__ int operator()(uint32_t a, uint32_t b) const {
    for (int index = 0; index < COUNT; index++) {
      if (int order = columns[index](a, b)) return order;
    }
    return 0;
  }
};

template <class Columns>
struct RowLess {
  Columns columns;
  __device__ bool operator()(uint32_t a, uint32_t b) const { return columns(a, b) < 0; }
};

// The job's keys are those addresses, on the host.
template <class Columns>
static int sort_rows(Job& j) {
  return cub::DeviceMergeSort::StableSortKeysCopy(j.scratch, j.scratch_bytes, cuda::counting_iterator<uint32_t>(0),
                                                  (uint32_t*)j.keys_out, (int)j.len, *(const RowLess<Columns>*)j.keys,
                                                  j.stream);
}

// Before the first sort, the rows are in their own order.
template <class T>
__global__ void gather_column(const T* column, bool is_first, uint32_t* rows, T* keys, int len) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= len) return;
  if (is_first) rows[index] = index;
  keys[index] = column[rows[index]];
}

// Sorts by each column from the last, with a gather between.
template <class T, int COUNT>
static int column_by_column(Job& j) {
  int len = j.len;
  size_t array_bytes = (len * sizeof(T) + 255) / 256 * 256, sort_bytes = 0;
  char* scratch = (char*)j.scratch;
  cub::DoubleBuffer<T> keys((T*)scratch, (T*)(scratch + array_bytes));
  cub::DoubleBuffer<uint32_t> rows((uint32_t*)j.keys_out, (uint32_t*)(scratch + 2 * array_bytes));
  int error = cub::DeviceRadixSort::SortPairs(nullptr, sort_bytes, keys, rows, len);
  if (!scratch) {
    j.scratch_bytes = 3 * array_bytes + sort_bytes;
    return error;
  }
  for (int index = COUNT - 1; index >= 0 && !error; index--) {
    const T* column = ((const T* const*)j.keys)[index];
    gather_column<<<(len + 255) / 256, 256, 0, j.stream>>>(column, index == COUNT - 1, rows.Current(), keys.Current(), len);
    error = cub::DeviceRadixSort::SortPairs(scratch + 3 * array_bytes, sort_bytes, keys, rows, len, 0, 8 * sizeof(T), j.stream);
  }
  if (error || rows.Current() == j.keys_out) return error;
  return cudaMemcpyAsync(j.keys_out, rows.Current(), len * sizeof(uint32_t), cudaMemcpyDeviceToDevice, j.stream);
}

#define BOTH(name, T, COUNT)                                 \
  PEER(DeviceMergeSort_##name, sort_rows<Several<T, COUNT>>) \
  PEER(ColumnByColumn_##name, column_by_column<T, COUNT>)

BOTH(8_i64, int64_t, 8)
BOTH(8_f32, float, 8)
BOTH(4_f64, double, 4)
PEER(DeviceMergeSort_nullable, sort_rows<NullsLast>)
PEER(DeviceMergeSort_numbers, sort_rows<Then<Numbers<int32_t>, Then<Numbers<double, -1>, Numbers<int64_t>>>>)
PEER(DeviceMergeSort_strings, sort_rows<Strings>)
PEER(DeviceMergeSort_mixed, sort_rows<Then<NullsLast, Then<Strings, Numbers<int64_t>>>>)
