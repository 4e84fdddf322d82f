// CUB's radix sort.
#include <cub/device/device_radix_sort.cuh>

#include "peers.cuh"

template <class K>
static int keys(Job& j) {
  return cub::DeviceRadixSort::SortKeys(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out, (int)j.len, 0,
                                        (int)j.count, j.stream);
}

template <class K>
static int pairs(Job& j) {
  return cub::DeviceRadixSort::SortPairs(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out,
                                         (const uint32_t*)j.values, (uint32_t*)j.values_out, (int)j.len, 0,
                                         (int)j.count, j.stream);
}

static int keys_either_way(Job& j) {
  if (!j.flipped) return keys<uint32_t>(j);
  return cub::DeviceRadixSort::SortKeysDescending(j.scratch, j.scratch_bytes, (const uint32_t*)j.keys,
                                                  (uint32_t*)j.keys_out, (int)j.len, 0, (int)j.count, j.stream);
}

PEER(DeviceRadixSort_u8, keys<uint8_t>)
PEER(DeviceRadixSort_u16, keys<uint16_t>)
PEER(DeviceRadixSort_u32, keys_either_way)
PEER(DeviceRadixSort_u64, keys<uint64_t>)
PEER(DeviceRadixSort_f32, keys<float>)
PEER(DeviceRadixSort_f64, keys<double>)
PEER(DeviceRadixSort_u8_u32, pairs<uint8_t>)
PEER(DeviceRadixSort_u16_u32, pairs<uint16_t>)
PEER(DeviceRadixSort_u32_u32, pairs<uint32_t>)
PEER(DeviceRadixSort_u64_u32, pairs<uint64_t>)
PEER(DeviceRadixSort_f32_u32, pairs<float>)
PEER(DeviceRadixSort_i32, keys<int32_t>)
PEER(DeviceRadixSort_i64, keys<int64_t>)
PEER(DeviceRadixSort_i32_u32, pairs<int32_t>)
PEER(DeviceRadixSort_i64_u32, pairs<int64_t>)
