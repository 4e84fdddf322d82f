// SGLang and DeepSelect give only indices, in any order. This kernel makes a sorted top-k of them: a block reads a row's k keys
// by index, and sorts them with a bitonic network, the largest first and then by index.
#pragma once
#include <cuda_bf16.h>

#include "peers.cuh"

constexpr int MOST_PICKED = 2048;

// `slots` is a power of two, and the block has a thread for every two.
template <class K>
static __global__ void __launch_bounds__(MOST_PICKED / 2)
    sort_picked_rows(const K* keys, K* keys_out, int32_t* indices, size_t len, int k, int slots) {
  // A code that rises with the key, above the complement of its index. Spare slots sort last.
  extern __shared__ uint64_t items[];
  keys += blockIdx.x * len;
  keys_out += size_t(blockIdx.x) * k;
  indices += size_t(blockIdx.x) * k;

  cudaGridDependencySynchronize();
  for (int slot = threadIdx.x; slot < slots; slot += blockDim.x) {
    uint32_t index = slot < k ? indices[slot] : ~0u;
    uint32_t bits = index < len ? __float_as_uint(float(keys[index])) : ~0u;
    items[slot] = uint64_t(bits ^ (int32_t(bits) >> 31 | 1u << 31)) << 32 | ~index;
  }
  __syncthreads();

  for (int size = 2; size <= slots; size *= 2) {
    for (int step = size / 2; step > 0; step /= 2) {
      int slot = 2 * threadIdx.x - (threadIdx.x & (step - 1));
      uint64_t a = items[slot], b = items[slot + step];
      if ((a < b) == !(slot & size)) items[slot] = b, items[slot + step] = a;
      // Steps of up to 32 stay within a warp's own 64 slots.
      if (step > 32 || (step == 1 && size >= 64)) __syncthreads();
      else __syncwarp();
    }
  }

  for (int slot = threadIdx.x; slot < k; slot += blockDim.x) {
    uint32_t code = items[slot] >> 32;
    indices[slot] = ~uint32_t(items[slot]);
    keys_out[slot] = K(__uint_as_float(code ^ (int32_t(~code) >> 31 | 1u << 31)));
  }
}

// With `starts_early`, the launch is set up while the one before it ends.
template <class K>
static int sort_picked(const Job& j, bool starts_early = true) {
  int slots = 64;
  while (slots < j.k) slots *= 2;
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = starts_early;
  cudaLaunchConfig_t config{dim3(j.count), dim3(slots / 2), slots * sizeof(uint64_t), j.stream, &early, 1};
  return cudaLaunchKernelEx(&config, sort_picked_rows<K>, (const K*)j.keys, (K*)j.keys_out, (int32_t*)j.values_out,
                            size_t(j.len), int(j.k), slots);
}
