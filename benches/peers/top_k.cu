// CUB's top-k, which takes one row and leaves it unsorted, and the sort that shows what other peers have picked.
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

#include "sort_picked.cuh"

template <class K>
static int largest(Job& j) {
  namespace run = cuda::execution;
  auto loosest = run::require(run::determinism::not_guaranteed, run::output_ordering::unsorted);
  cuda::std::execution::env options{cuda::stream_ref{j.stream}, loosest};
  return cub::DeviceTopK::MaxPairs(j.scratch, j.scratch_bytes, (const K*)j.keys, (K*)j.keys_out,
                                   cuda::counting_iterator<int32_t>(0), (int32_t*)j.values_out, (int)j.len, (int)j.k,
                                   options);
}

template <class K>
static int picked(Job& j) {
  j.scratch_bytes = 1;
  return j.scratch ? sort_picked<K>(j, false) : 0;
}

PEER(sort_picked_f32, picked<float>)
PEER(sort_picked_bf16, picked<__nv_bfloat16>)
PEER(DeviceTopK_f32, largest<float>)
PEER(DeviceTopK_bf16, largest<__nv_bfloat16>)
