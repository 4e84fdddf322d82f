// CUB's two segmented sorts.
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "peers.cuh"

template <class K>
static int keys(Job& j) {
  return cub::DeviceSegmentedSort::StableSortKeys(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out, j.len,
                                                  j.count, j.begins, j.ends, j.stream);
}

static int pairs(Job& j) {
  return cub::DeviceSegmentedSort::StableSortPairs(j.scratch, j.scratch_bytes, (const uint32_t*)j.keys,
                                                   (uint32_t*)j.keys_out, (const uint32_t*)j.values,
                                                   (uint32_t*)j.values_out, j.len, j.count, j.begins, j.ends,
                                                   j.stream);
}

template <class K>
static int radix_keys(Job& j) {
  return cub::DeviceSegmentedRadixSort::SortKeys(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out, j.len,
                                                 j.count, j.begins, j.ends, 0, 8 * sizeof(K), j.stream);
}

static int radix_pairs(Job& j) {
  return cub::DeviceSegmentedRadixSort::SortPairs(j.scratch, j.scratch_bytes, (const uint32_t*)j.keys,
                                                  (uint32_t*)j.keys_out, (const uint32_t*)j.values,
                                                  (uint32_t*)j.values_out, j.len, j.count, j.begins, j.ends, 0,
                                                  32, j.stream);
}

PEER(DeviceSegmentedSort_u32, keys<uint32_t>)
PEER(DeviceSegmentedSort_u64, keys<uint64_t>)
PEER(DeviceSegmentedSort_u32_u32, pairs)
PEER(DeviceSegmentedRadixSort_u32, radix_keys<uint32_t>)
PEER(DeviceSegmentedRadixSort_u64, radix_keys<uint64_t>)
PEER(DeviceSegmentedRadixSort_u32_u32, radix_pairs)
