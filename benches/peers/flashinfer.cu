// FlashInfer's sorted top-k of `count` rows. If the job is `flipped`, ties go to the lower index.
#include <flashinfer/math.cuh>
#include <flashinfer/topk.cuh>

#include "peers.cuh"

// Its scratch must start as zeros, which it leaves behind too.
template <class K>
static int largest(Job& j) {
  namespace peer = flashinfer::sampling;
  if (!j.scratch) {
    j.scratch_bytes = 1 << 20;
    return 0;
  }
  auto ties = j.flipped ? peer::TopKTieBreak::Small : peer::TopKTieBreak::None;
  return peer::TopKDispatch<K, int32_t>((K*)j.keys, (int32_t*)j.values_out, (K*)j.keys_out, j.count, j.k, j.len,
                                        (peer::RadixRowState*)j.scratch, true, j.flipped, ties, j.stream);
}

PEER(FlashInfer_f32, largest<float>)
PEER(FlashInfer_bf16, largest<nv_bfloat16>)
