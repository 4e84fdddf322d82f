// SGLang's top-k v2, through its own dispatcher. Its key type and its rule for ties are macros, so this file is compiled once for
// each, with the symbol as ENTRY.
#include <deepseek_v4/topk_v2.cuh>
#include <vector>

#include "sort_picked.cuh"

using namespace sglang;

// All that its kernels need of tvm-ffi.
inline cudaStream_t current_stream;
extern "C" __attribute__((weak)) void* TVMFFIEnvGetStream(int32_t, int32_t) { return current_stream; }

// SGLang works these out once a step, for all layers, so they aren't timed.
static int32_t* lengths;
static PlanItem* plan;

static bool is_planned(const Job& j) { return j.count > kNumPersistentClusters && j.count <= kClusterMaxBatch; }

static int prepare(Job& j) {
  if (j.k > kMaxTopK || j.len % 4 || j.len > (impl::kDeterministic ? 1 << 20 : 1 << 30)) return cudaErrorNotSupported;
  j.scratch_bytes = 1;
  CHECK_CUDA(cudaFree(lengths));
  CHECK_CUDA(cudaFree(plan));
  CHECK_CUDA(cudaMalloc(&lengths, j.count * sizeof *lengths));
  CHECK_CUDA(cudaMalloc(&plan, (j.count + 1) * sizeof *plan));
  std::vector<int32_t> on_host(j.count, j.len);
  CHECK_CUDA(cudaMemcpyAsync(lengths, on_host.data(), j.count * sizeof *lengths, cudaMemcpyHostToDevice, j.stream));
  if (is_planned(j)) topk_plan_cluster<<<1, kBlockSize, 0, j.stream>>>((const uint32_t*)lengths, plan, j.count, -1);
  return cudaStreamSynchronize(j.stream);
}

static int largest(Job& j) try {
  if (!j.scratch) return prepare(j);
  using Kernel = TopKKernel<true>;
  current_stream = j.stream;
  uint32_t k = j.k;
  Kernel::launch<TopKMode::INDICES>({.scores = (const score_t*)j.keys,
                                     .seq_lens = lengths,
                                     .page_indices = (int32_t*)j.values_out,
                                     .metadata = plan,
                                     .score_stride = j.len,
                                     .topk = k,
                                     .static_cluster_floor = Kernel::get_static_cluster_floor(j.count),
                                     .batch_size = uint32_t(j.count),
                                     .out_stride = k,
                                     .out_cols = k},
                                    j.len, DLDevice{kDLCUDA, 0});
  // These shapes take two launches, of which the second doesn't wait for the first. So the sort must wait for both.
  bool has_two_launches = is_planned(j) && j.len > 65536;
  return j.is_unsorted ? 0 : sort_picked<score_t>(j, !has_two_launches);
} catch (const std::exception& error) {
  fprintf(stderr, "%s\n", error.what());
  return cudaErrorUnknown;
}

PEER(ENTRY, largest)
