// Making TMA's maps.
//
// A map has three axes: two of a matrix, and one on which all the items of any batch lie.
#include "cuda/tma.hpp"

#include <cuda.h>

#include <algorithm>
#include <numeric>

#include "cuda/status.hpp"
#include "format/matrix.hpp"

namespace tilemul::cuda {
namespace {

/// In elements, innermost first, and the bytes between those of the outer two axes.
struct MapAxes {
  std::array<Index, 3> sizes;
  std::array<Index, 2> strides;
};

MapAxes axes_of(const Feed& feed, const Batch& batch, Index lines, Index k) {
  const Index inner = feed.unit == 0 ? k : lines;
  const Index outer = feed.unit == 0 ? lines : k;
  // The stride of an axis of size 1 is never used, but must be a valid one.
  const Index stride = outer == 1 ? round_up(inner * feed.bits / 8, piece_bytes) : feed.stride;
  Index step = 0;
  Index reach = 0;
  for (int axis = 0; axis < batch.rank; ++axis) {
    step = std::gcd(step, feed.batch[axis]);
    reach += (batch.sizes[axis] - 1) * feed.batch[axis];
  }
  if (step == 0) return {{inner, outer, 1}, {stride, stride}};
  return {{inner, outer, (reach / step) + 1}, {stride, step}};
}

/// Through the runtime, so that nothing links the driver.
decltype(&cuTensorMapEncodeTiled) find_encoder() {
  constexpr const char* name = "cuTensorMapEncodeTiled";
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  require_success(cudaGetDriverEntryPointByVersion(name, &function, 12'000, cudaEnableDefault),
                  "find ", name);
#else
  require_success(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), "find ", name);
#endif
  if (function == nullptr)
    fail("NVIDIA's driver lacks ", name, "; update it, or set TILEMUL_CUDA_HOPPER=0");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

}  // namespace

bool tma_can_address(const Feed& feed, const Batch& batch, Index lines, Index k) {
  // `wgmma` turns only halves, and cannot follow packed panels.
  const bool is_across_k =
      feed.bits == 16 && feed.unit == 2 && feed.panel_stride == 2 * panel_width;
  if (feed.unit != 0 && !is_across_k) return false;
  const auto [sizes, strides] = axes_of(feed, batch, lines, k);
  return std::ranges::min(feed.batch) >= 0 && strides[0] >= sizes[0] * feed.bits / 8 &&
         std::ranges::max(strides) < Index{1} << 40 && std::ranges::max(sizes) <= largest_map_axis;
}

TensorMap map_for(Feed& feed, const Batch& batch, Index lines, Index k, int rows) {
  static const auto encode = find_encoder();
  const MapAxes axes = axes_of(feed, batch, lines, k);
  for (Index& stride : feed.batch) stride /= axes.strides[1];
  std::array<cuuint64_t, 3> sizes{};
  std::array<cuuint64_t, 2> strides{};
  std::ranges::copy(axes.sizes, sizes.begin());
  std::ranges::copy(axes.strides, strides.begin());
  const std::array<cuuint32_t, 3> box{8U * box_row_bytes / feed.bits, static_cast<cuuint32_t>(rows),
                                      1};
  constexpr std::array<cuuint32_t, 3> every_element{1, 1, 1};
  // The copies move bits, and change none.
  CUtensorMapDataType type =
      feed.bits == 8 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  if (feed.bits == 32) type = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  // The driver needs a current context, which a new thread gets only from this.
  int device = 0;
  require_success(cudaGetDevice(&device), "name the current device");
  require_success(cudaSetDevice(device), "use device ", device);
  TensorMap map{};
  static_assert(sizeof(CUtensorMap) == sizeof map && alignof(CUtensorMap) <= alignof(TensorMap));
  const CUresult status =
      encode(reinterpret_cast<CUtensorMap*>(&map), type, 3, const_cast<std::byte*>(feed.data),
             sizes.data(), strides.data(), box.data(), every_element.data(),
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    fail("CUDA cannot describe a tensor to TMA (status ", static_cast<int>(status),
         "); set TILEMUL_CUDA_HOPPER=0");
  }
  return map;
}

}  // namespace tilemul::cuda
