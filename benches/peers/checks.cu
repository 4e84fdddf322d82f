// Checks outputs on the device, with no code under test. Each check adds up a number over all items.
#include "peers.cuh"

__device__ unsigned long long total;

template <typename Term>
__global__ void add_terms(uint64_t len, Term term) {
  unsigned long long mine = 0;
  for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < len; i += gridDim.x * blockDim.x) mine += term(i);
  atomicAdd(&total, mine);
}

template <typename Term>
int sum(uint64_t len, Term term, uint64_t* result) {
  *result = 0;
  if (int code = cudaMemcpyToSymbol(total, result, sizeof *result)) return code;
  add_terms<<<4096, 256>>>(len, term);
  return cudaMemcpyFromSymbol(result, total, sizeof *result);
}

struct Differs {
  const uint8_t *a, *b;
  __device__ uint64_t operator()(uint64_t i) const { return a[i] != b[i]; }
};

// A byte mixed with its position, to compare with a peer in another process.
struct Mixed {
  const uint8_t* data;
  __device__ uint64_t operator()(uint64_t i) const { return draw(data[i], i); }
};

// These two are for arrays that are too long for the peers, which count in `int`. The mixed keys of a row cancel out.
struct Unsorted {
  const uint32_t *keys, *sorted;
  uint64_t row_len;
  __device__ uint64_t operator()(uint64_t i) const {
    return (i % row_len > 0 && sorted[i] < sorted[i - 1]) + draw(i / row_len, keys[i]) - draw(i / row_len, sorted[i]);
  }
};

struct Misplaced {
  const uint32_t *haystack, *needles, *bounds;
  uint64_t len;
  __device__ uint64_t operator()(uint64_t i) const {
    uint64_t at = bounds[i];
    return at > len || (at > 0 && haystack[at - 1] >= needles[i]) || (at < len && haystack[at] < needles[i]);
  }
};

#define CHECK(name, Term) \
  extern "C" int name(const Term* term, uint64_t len, uint64_t* result) { return sum(len, *term, result); }

CHECK(differing_bytes, Differs)
CHECK(digest, Mixed)
CHECK(unsorted_keys, Unsorted)
CHECK(misplaced_bounds, Misplaced)
