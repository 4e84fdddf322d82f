// CUB's two segmented sorts.
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "peers.cuh"

template <class K>
static int keys(Job& j) {
  return cub::DeviceSegmentedSort::StableSortKeys(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out, j.len,
                                                  j.count, j.begins, j.ends, j.stream);
}

template <class K>
static int pairs(Job& j) {
  return cub::DeviceSegmentedSort::StableSortPairs(j.scratch, j.scratch_bytes, (const K*)j.keys,
                                                   (K*)j.keys_out, (const uint32_t*)j.values,
                                                   (uint32_t*)j.values_out, j.len, j.count, j.begins, j.ends,
                                                   j.stream);
}

template <class K>
static int radix_keys(Job& j) {
  return cub::DeviceSegmentedRadixSort::SortKeys(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out, j.len,
                                                 j.count, j.begins, j.ends, 0, 8 * sizeof(K), j.stream);
}

template <class K>
static int radix_pairs(Job& j) {
  return cub::DeviceSegmentedRadixSort::SortPairs(j.scratch, j.scratch_bytes, (const K*)j.keys,
                                                  (K*)j.keys_out, (const uint32_t*)j.values,
                                                  (uint32_t*)j.values_out, j.len, j.count, j.begins, j.ends, 0,
                                                  8 * sizeof(K), j.stream);
}

#define SORTS(name, merging, radix) \
  PEER(DeviceSegmentedSort_##name, merging) PEER(DeviceSegmentedRadixSort_##name, radix)

SORTS(u32, keys<uint32_t>, radix_keys<uint32_t>)
SORTS(i32, keys<int32_t>, radix_keys<int32_t>)
SORTS(u64, keys<uint64_t>, radix_keys<uint64_t>)
SORTS(u32_u32, pairs<uint32_t>, radix_pairs<uint32_t>)
SORTS(f32_u32, pairs<float>, radix_pairs<float>)
