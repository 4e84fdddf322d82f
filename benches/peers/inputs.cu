// Makes the benchmark's inputs on the device, with no code under test.
#include <cuda_bf16.h>

#include "peers.cuh"

// In the order of `Pattern` in `benches/src/inputs.rs`.
enum Pattern { RANDOM, AND5, FEW, ASCENDING, DESCENDING, EQUAL, SMALL, TIMESTAMPS, DOMINANT, NORMAL, RECORD, CLUSTER,
               HALF_RANGE };

__device__ uint64_t bits_of(int pattern, int bytes, uint64_t seed, uint64_t i, uint64_t len) {
  uint64_t r = draw(seed, i);
  switch (pattern) {
    case AND5:
      for (int word = 1; word < 5; word++) r &= draw(seed + word, i);
      return r;
    case FEW: return draw(seed + 1, r % 256);
    case ASCENDING: return i;
    case DESCENDING: return len - 1 - i;
    case EQUAL: return draw(seed, 0);
    case SMALL: return r % 1000000;
    // Microseconds since 1970: events 50 apart that arrive up to a second out of order.
    case TIMESTAMPS: return (bytes == 8 ? 1700000000000000ull + 50 * i : 3 * i) + r % 1000000;
    case DOMINANT: return draw(seed + 1, i) % 10 ? draw(seed + 2, 0) : r;
    case CLUSTER: return (draw(seed + 1, 0) & ~0ull << (8 * bytes - 12)) | r >> (76 - 8 * bytes);
    case HALF_RANGE: return r >> (65 - 8 * bytes);
    case NORMAL: {
      double wide = normcdfinv(((r >> 11) + 0.5) * 0x1p-53);
      float z = (float)wide;
      if (bytes == 8) return __double_as_longlong(wide);
      return bytes == 2 ? __bfloat16_as_ushort(__float2bfloat16(z)) : __float_as_uint(z);
    }
    default: return r;
  }
}

__global__ void fill(void* out, uint64_t len, int bytes, int pattern, uint64_t seed) {
  for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < len; i += gridDim.x * blockDim.x) {
    uint64_t bits = bits_of(pattern, bytes, seed, i, len);
    if (pattern == RECORD) ((Record*)out)[i] = {(bits >> 40) * 0x1p-24f, (uint32_t)bits % 1024, i};
    else if (bytes == 1) ((uint8_t*)out)[i] = bits;
    else if (bytes == 2) ((uint16_t*)out)[i] = bits;
    else if (bytes == 4) ((uint32_t*)out)[i] = bits;
    else ((uint64_t*)out)[i] = bits;
  }
}

extern "C" int fill_input(void* out, uint64_t len, int bytes, int pattern, uint64_t seed) {
  fill<<<4096, 256>>>(out, len, bytes, pattern, seed);
  return cudaDeviceSynchronize();
}
