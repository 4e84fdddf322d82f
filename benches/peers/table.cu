// cuDF's method for tables: CUB's merge sort of row numbers, with a comparator on the columns. Each schema has its own
// comparator here, which spares it cuDF's choice of types at run time.
#include <cub/device/device_merge_sort.cuh>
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

PEER(DeviceMergeSort_nullable, sort_rows<NullsLast>)
PEER(DeviceMergeSort_numbers, sort_rows<Then<Numbers<int32_t>, Then<Numbers<double, -1>, Numbers<int64_t>>>>)
PEER(DeviceMergeSort_strings, sort_rows<Strings>)
PEER(DeviceMergeSort_mixed, sort_rows<Then<NullsLast, Then<Strings, Numbers<int64_t>>>>)
