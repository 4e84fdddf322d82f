// CUB's top-k, which takes one row and leaves it unsorted.
#include <cuda_bf16.h>

#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

#include "peers.cuh"

template <class K>
static int largest(Job& j) {
  namespace run = cuda::execution;
  auto loosest = run::require(run::determinism::not_guaranteed, run::output_ordering::unsorted);
  cuda::std::execution::env options{cuda::stream_ref{j.stream}, loosest};
  return cub::DeviceTopK::MaxPairs(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out,
                                   cuda::counting_iterator<int32_t>(0), (int32_t*)j.values_out, (int)j.len, (int)j.k,
                                   options);
}

PEER(DeviceTopK_f32, largest<float>)
PEER(DeviceTopK_bf16, largest<__nv_bfloat16>)
