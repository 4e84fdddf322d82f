// CUB's run-length encoding and reduction by key.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>

#include "peers.cuh"

__device__ int runs;

static int* count() {
  static int* address = [] {
    void* found = nullptr;
    cudaGetSymbolAddress(&found, runs);
    return (int*)found;
  }();
  return address;
}

template <class K>
static int encode(Job& j) {
  return cub::DeviceRunLengthEncode::Encode(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out,
                                            (uint32_t*)j.values_out, count(), (int)j.len, j.stream);
}

template <class K>
static int sum(Job& j) {
  return cub::DeviceReduce::ReduceByKey(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out,
                                        (const float*)j.values, (float*)j.values_out, count(), cuda::std::plus<>{},
                                        (int)j.len, j.stream);
}

PEER(DeviceRunLengthEncode_u32, encode<uint32_t>)
PEER(DeviceRunLengthEncode_u64, encode<uint64_t>)
PEER(ReduceByKey_u32, sum<uint32_t>)
PEER(ReduceByKey_u64, sum<uint64_t>)
