// As much of CUDA's driver interface as the project uses: tensor maps.
#pragma once

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): CUDA's names
#include <array>
#include <cstddef>
#include <cstdint>

inline namespace emulated {

using cuuint32_t = std::uint32_t;
using cuuint64_t = std::uint64_t;
enum CUresult { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE };
enum CUtensorMapDataType {
  CU_TENSOR_MAP_DATA_TYPE_UINT8,
  CU_TENSOR_MAP_DATA_TYPE_UINT16,
  CU_TENSOR_MAP_DATA_TYPE_UINT32
};
enum CUtensorMapInterleave { CU_TENSOR_MAP_INTERLEAVE_NONE };
enum CUtensorMapSwizzle { CU_TENSOR_MAP_SWIZZLE_128B };
enum CUtensorMapL2promotion { CU_TENSOR_MAP_L2_PROMOTION_L2_128B };
enum CUtensorMapFloatOOBfill { CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE };

/// Of three axes, innermost first.
struct alignas(64) CUtensorMap {
  const std::byte* data;
  std::array<std::int64_t, 3> sizes;
  /// In bytes. The first is an element's size.
  std::array<std::int64_t, 3> strides;
  std::array<int, 3> box;
};

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* data, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill);

}  // namespace emulated
// NOLINTEND(readability-identifier-naming, performance-enum-size)
