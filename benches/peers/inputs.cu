// Makes the benchmark's inputs on the device, with no code under test.
#include <cuda_bf16.h>

#include "peers.cuh"

// In the order of `Pattern` in `benches/src/inputs.rs`.
enum Pattern { RANDOM, AND5, FEW, ASCENDING, DESCENDING, EQUAL, SMALL, TIMESTAMPS, DOMINANT, NORMAL, RECORD, CLUSTER,
               HALF_RANGE, POSITIVE, UNIT, RELU, ZIPF_IDS, TOKENS, EXPERTS, TILE_IDS, SPLATS, CELLS, EDGES, REPEATS,
               LOGNORMAL, CLUSTERS, MAGNITUDES, SAWTOOTH, OUTLIERS, RISING, FALLING, WAVE, MASKED,
               PREFIXES, KMERS };

__device__ double unit(uint64_t r) { return (r >> 11) * 0x1p-53; }
__device__ double normal(uint64_t r) { return normcdfinv(((r >> 11) + 0.5) * 0x1p-53); }
__device__ uint64_t zipf(double most, uint64_t r) { return (uint64_t)pow(most, unit(r)) - 1; }
__device__ uint64_t tile_id(uint64_t r) { return 8160 * fmin(fmax(0.5 + 0.22 * normal(r), 0.0), 0.9999); }

__device__ uint64_t float_bits(double value, int bytes) {
  if (bytes == 8) return __double_as_longlong(value);
  return bytes == 2 ? __bfloat16_as_ushort(__float2bfloat16((float)value)) : __float_as_uint((float)value);
}

// An edge of an R-MAT graph on 2^22 nodes: each level picks one quadrant of the adjacency matrix.
__device__ uint64_t edge(uint64_t r) {
  uint64_t source = 0, target = 0;
  for (int level = 0; level < 22; level++) {
    double u = unit(draw(r, level));
    source = source << 1 | (u >= 0.76);
    target = target << 1 | ((u >= 0.57 && u < 0.76) || u >= 0.95);
  }
  return source << 32 | target;
}

// The first eight letters of a word.
__device__ uint64_t prefix(uint64_t r) {
  uint64_t letters = 0;
  for (int letter = 0; letter < 8; letter++) letters = letters << 8 | (97 + zipf(27, draw(r, letter)));
  return letters;
}

// 31 letters of two bits from a random place in a random text. A fifth have one wrong bit.
__device__ uint64_t kmer(uint64_t r, uint64_t text_seed, uint64_t text_len) {
  uint64_t place = r % text_len, letters = 0;
  for (int letter = 0; letter < 31; letter++) letters = letters << 2 | draw(text_seed, place + letter) % 4;
  return draw(r, 0) % 5 ? letters : letters ^ 1ull << draw(r, 1) % 62;
}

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
    case NORMAL: return float_bits(normal(r), bytes);
    case POSITIVE: return r >> 33;
    case UNIT: return float_bits(unit(r), bytes);
    case RELU: return float_bits(fmax(normal(r), 0.0), bytes);
    case ZIPF_IDS: return zipf(1e7, r) * 2654435761ull % 10000000;
    case TOKENS: return zipf(151936, r);
    case EXPERTS: return r % 256;
    case TILE_IDS: return tile_id(r);
    case SPLATS: return tile_id(r) << 32 | float_bits(exp(1 + 0.7 * normal(draw(seed + 1, i))), 4);
    case CELLS: return min((i << 21) / len + r % 3 * 128, (uint64_t)(1 << 21) - 1);
    case EDGES: return edge(r);
    case REPEATS: return draw(seed + 1, r % max(len / 40, (uint64_t)1)) >> 1;
    case LOGNORMAL: return float_bits(exp(3 * normal(r)), bytes);
    // A thousand tight groups, far apart.
    case CLUSTERS: return draw(seed + 1, r % 1000) + (r >> 48);
    // Every number of leading zeros is as likely.
    case MAGNITUDES: return r >> (64 - 8 * bytes + draw(seed + 1, i) % (8 * bytes));
    case SAWTOOTH: return draw(seed, i % 4093);
    // Small keys, and a few of full width that a sample would miss.
    case OUTLIERS: return draw(seed + 1, i) % 1000000 ? r % 60000 : r;
    case RISING: return float_bits(i, bytes);
    case FALLING: return float_bits(len - i, bytes);
    case WAVE: return float_bits(sinpi(i / 744.0), bytes);
    case MASKED: return float_bits(draw(seed + 1, i) % 10000 ? -INFINITY : normal(r), bytes);
    case PREFIXES: return prefix(r);
    case KMERS: return kmer(r, seed + 1, max(len / 20, (uint64_t)1));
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
