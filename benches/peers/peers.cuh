// What the benchmark passes to a peer. `benches/src/peers.rs` declares the same layouts.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cuda_runtime.h>

// With `scratch` null, a peer only sets `scratch_bytes`.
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
  int64_t count;  // of segments, of needles, or of the second run
  int64_t flipped;  // descending, or upper bounds
  cudaStream_t stream;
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
