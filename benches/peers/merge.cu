// CUB's merge sort and merge.
#include <cub/device/device_merge.cuh>
#include <cub/device/device_merge_sort.cuh>

#include "peers.cuh"

struct ByGroupThenScore {
  __device__ bool operator()(const Record& a, const Record& b) const {
    return a.group != b.group ? a.group < b.group : a.score > b.score;
  }
};

template <class K, class Order = Less<K>>
static int keys(Job& j) {
  return cub::DeviceMergeSort::StableSortKeysCopy(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out,
                                                  (int)j.len, Order{}, j.stream);
}

// CUB has no stable copy form for pairs by name; SortPairsCopy runs the same stable algorithm.
template <class K>
static int pairs(Job& j) {
  return cub::DeviceMergeSort::SortPairsCopy(j.scratch, j.scratch_bytes, (const K*)j.keys, (const uint32_t*)j.values,
                                             (K*)j.keys_out, (uint32_t*)j.values_out, (int)j.len, Less<K>{}, j.stream);
}

static int keys_either_way(Job& j) { return j.flipped ? keys<uint32_t, Greater<uint32_t>>(j) : keys<uint32_t>(j); }

static int merge(Job& j) {
  return cub::DeviceMerge::MergeKeys(j.scratch, j.scratch_bytes, (const uint32_t*)j.keys, (int)j.len,
                                     (const uint32_t*)j.values, (int)j.count, (uint32_t*)j.keys_out,
                                     Less<uint32_t>{}, j.stream);
}

PEER(DeviceMergeSort_u32, keys_either_way)
PEER(DeviceMergeSort_u64, keys<uint64_t>)
PEER(DeviceMergeSort_f32, keys<float>)
PEER(DeviceMergeSort_record, keys<Record, ByGroupThenScore>)
PEER(DeviceMergeSort_u32_u32, pairs<uint32_t>)
PEER(DeviceMergeSort_u64_u32, pairs<uint64_t>)
PEER(DeviceMergeSort_f32_u32, pairs<float>)
PEER(DeviceMerge_u32, merge)
