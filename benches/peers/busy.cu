// Stands for another library's long kernel, such as one of NCCL's: a few blocks that stay on the card for a while.
#include <cuda/std/chrono>

#include "peers.cuh"

constexpr int BLOCKS = 8;
constexpr int THREADS = 512;
constexpr int MILLISECONDS = 20;

static __global__ void stay(volatile int* has_started) {
  using clock = cuda::std::chrono::system_clock;
  has_started[blockIdx.x] = 1;
  for (auto end = clock::now() + cuda::std::chrono::milliseconds(MILLISECONDS); clock::now() < end;) __nanosleep(1000);
}

// Waits for the last such kernel, starts another on a stream of its own, and returns once all its blocks run.
extern "C" int occupy_another_stream() {
  static cudaStream_t stream;
  static volatile int* has_started;
  if (!stream) {
    if (int code = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) return code;
    if (int code = cudaMallocHost((void**)&has_started, BLOCKS * sizeof(int))) return code;
  }
  if (int code = cudaStreamSynchronize(stream)) return code;
  for (int block = 0; block < BLOCKS; block++) has_started[block] = 0;
  stay<<<BLOCKS, THREADS, 0, stream>>>(has_started);
  if (int code = cudaGetLastError()) return code;
  for (int block = 0; block < BLOCKS; block++) {
    while (!has_started[block] && cudaStreamQuery(stream) == cudaErrorNotReady) {}
  }
  return 0;
}
