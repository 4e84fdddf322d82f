// DeepSelect, as SGLang carries and tunes it: one block a row, and for a few rows of `bf16` a cluster of 8.
#include <cuda_kernels/v3/topk_select.cuh>
#include <cuda_kernels/v3_cluster/topk_select.cuh>
#include <cuda_kernels/v3_fp32/topk_select.cuh>

#include "sort_picked.cuh"
#include "structs.h"

constexpr int SHARED_BYTES = 227 << 10;

template <class K, uint32_t MOST_K, uint32_t THREADS, uint32_t BLOCKS, uint32_t ROUND, uint32_t REBUILD, uint32_t DEPTH,
          uint32_t CLUSTER = 1>
static int largest(Job& j) try {
  if (!j.scratch) {
    j.scratch_bytes = 1;
    bool is_refused = j.k > MOST_PICKED || j.k % 8 || j.len * sizeof(K) % 128 || j.len >= MAX_VOCAB_SIZE;
    return is_refused ? cudaErrorNotSupported : 0;
  }
  using Config =
      TopkSelectConfig<K, int32_t, false, false, false, MOST_K, THREADS, BLOCKS, ROUND, REBUILD, DEPTH, 512, CLUSTER>;
  TopkSelectArgs args{uint32_t(j.count), uint32_t(j.len), uint32_t(j.k), (void*)j.keys, nullptr, j.values_out, nullptr,
                      nullptr, nullptr, size_t(j.len), 0, size_t(j.k), false, false, false, -1, 0.f, false, SHARED_BYTES,
                      j.stream, nullptr, 0, 0};
  if constexpr (sizeof(K) == 4) topk_select_fp32::run_topk_select_kernel<Config>(args);
  else if constexpr (CLUSTER == 1) topk_select_bf16_normal::run_topk_select_kernel<Config>(args);
  else topk_select_bf16_cluster::run_topk_select_kernel<Config>(args);
  return j.is_unsorted ? 0 : sort_picked<K>(j);
} catch (const std::exception& error) {
  fprintf(stderr, "%s\n", error.what());
  return cudaErrorUnknown;
}

static int largest_f32(Job& j) {
  if (j.k <= 512) return largest<float, 512, 512, 1, 8192, 4096, 3>(j);
  if (j.k <= 1024) return largest<float, 1024, 512, 1, 8192, 4096, 3>(j);
  return largest<float, 4096, 256, 1, 4096, 4096, 3>(j);
}

static int largest_bf16(Job& j) {
  using K = nv_bfloat16;
  if (j.k > 1024) return largest<K, 4096, 512, 1, 8192, 4096, 3>(j);
  if (j.len > 16384 && j.count <= 15) return largest<K, 1024, 512, 1, 8192, 4096, 5, 8>(j);
  if (j.count <= 132) return largest<K, 1024, 512, 1, 8192, 4096, 5>(j);
  if (j.k <= 512) return largest<K, 512, 256, 2, 4096, 4096, 4>(j);
  return largest<K, 1024, 256, 2, 4096, 4096, 3>(j);
}

PEER(DeepSelect_f32, largest_f32)
PEER(DeepSelect_bf16, largest_bf16)
