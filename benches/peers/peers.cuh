// What the benchmark passes to a peer. `benches/src/peers.rs` declares the same layouts.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cuda_runtime.h>

// With `scratch` null, a peer only sets `scratch_bytes`, or refuses the job with `cudaErrorNotSupported`.
struct Job {
  void* scratch;
  size_t scratch_bytes;
  const void* keys;
  const void* values;  // or the needles, or a merge's second run
  void* keys_out;
  void* values_out;
  const int* begins;
  const int* ends;
  int64_t len;
  int64_t count;  // of segments, of rows, of needles, of the second run, or of a radix sort's bits
  int64_t flipped;  // descending, or upper bounds
  cudaStream_t stream;
  int64_t k;
  int64_t is_unsorted;
};

struct Record {
  float score;
  uint32_t group;
  uint64_t id;
};

template <class T>
struct Less {
  __host__ __device__ bool operator()(const T& a, const T& b) const { return a < b; }
};

template <class T>
struct Greater {
  __host__ __device__ bool operator()(const T& a, const T& b) const { return b < a; }
};

#define PEER(name, ...) \
  extern "C" int name(Job* job) { return __VA_ARGS__(*job); }

// SplitMix64's output function, as a counter-based generator.
__device__ inline uint64_t draw(uint64_t seed, uint64_t i) {
  uint64_t z = (i + 1) * 0x9E3779B97F4A7C15ull + seed * 0xD1B54A32D192ED03ull;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
  return z ^ (z >> 31);
}
