// CUB's searches, and the sort that prepares their input.
#include <cub/device/device_find.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "peers.cuh"

#define BOUND(Call)                                                                                        \
  cub::DeviceFind::Call(j.scratch, j.scratch_bytes, (const K*)j.keys, (int)j.len, (const K*)j.values, (int)j.count, \
                        (uint32_t*)j.keys_out, Less<K>{}, j.stream)

template <class K>
static int plain(Job& j) {
  return j.flipped ? BOUND(UpperBound) : BOUND(LowerBound);
}

template <class K>
static int sorted(Job& j) {
  return j.flipped ? BOUND(UpperBoundSortedValues) : BOUND(LowerBoundSortedValues);
}

template <class K>
static int prepare(Job& j) {
  return cub::DeviceRadixSort::SortKeys(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out, (int)j.len, 0,
                                        8 * sizeof(K), j.stream);
}

struct Above {
  uint32_t limit;
  __device__ bool operator()(uint32_t key) const { return key > limit; }
};

static int find_if(Job& j) {
  return cub::DeviceFind::FindIf(j.scratch, j.scratch_bytes, (const uint32_t*)j.keys, (uint32_t*)j.keys_out,
                                 Above{(uint32_t)j.count}, (int)j.len, j.stream);
}

#define SEARCHES(name, K)                         \
  PEER(LowerBound_##name, plain<K>)               \
  PEER(LowerBoundSortedValues_##name, sorted<K>) \
  PEER(Prepare_##name, prepare<K>)

SEARCHES(i8, int8_t)
SEARCHES(i16, int16_t)
SEARCHES(i32, int32_t)
SEARCHES(i64, int64_t)
SEARCHES(f32, float)
PEER(FindIf_u32, find_if)
