// Calling cuBLASLt.
//
// cuBLASLt is column-major, so it computes C's transpose: B comes first.
#include "cuda/cublas.hpp"

#include <cublasLt.h>

#include "cuda/device.hpp"

namespace bench {
namespace {

using tilemul::Type;

constexpr std::size_t cublas_workspace_bytes = std::size_t{32} << 20U;

void require_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusString(status));
}

cudaDataType data_type(Type type) {
  switch (type) {
    case Type::f64:
      return CUDA_R_64F;
    case Type::f16:
      return CUDA_R_16F;
    case Type::bf16:
      return CUDA_R_16BF;
    case Type::e4m3:
      return CUDA_R_8F_E4M3;
    case Type::i8:
      return CUDA_R_8I;
    case Type::i32:
      return CUDA_R_32I;
    default:
      return CUDA_R_32F;
  }
}

bool has_rows(const tilemul::ConstView& matrix) {
  return matrix.byte_strides()[1] * 8 == bits_of(matrix.type());
}

/// The matrix as it is stored, read by columns.
std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout_of(const tilemul::ConstView& matrix) {
  const tilemul::ConstView stored = has_rows(matrix) ? matrix : matrix.transposed();
  cublasLtMatrixLayout_t layout = nullptr;
  require_cublas(cublasLtMatrixLayoutCreate(&layout, data_type(stored.type()), stored.shape()[1],
                                            stored.shape()[0], stored.shape()[1]));
  return {layout, &cublasLtMatrixLayoutDestroy};
}

/// One and zero, in any of the three types that sums may have.
struct Factors {
  explicit Factors(Type sums)
      : one(sums == Type::f64 ? static_cast<const void*>(&as_double) : &as_float) {
    if (sums == Type::i32) one = &as_int;
  }

  static constexpr double zero = 0;
  static constexpr double as_double = 1;
  static constexpr float as_float = 1;
  static constexpr int as_int = 1;
  const void* one;
};

}  // namespace

PeerProduct plan_cublas(const tilemul::ConstView& a, const tilemul::ConstView& b,
                        const tilemul::ConstView& c, tilemul::Precision precision,
                        cudaStream_t stream) {
  static auto* const handle = [] {
    cublasLtHandle_t made = nullptr;
    require_cublas(cublasLtCreate(&made));
    return made;
  }();
  static const auto& workspace =
      *new std::shared_ptr<std::byte>(device_memory(cublas_workspace_bytes));

  const Type sums = c.type() == Type::f64 || c.type() == Type::i32 ? c.type() : Type::f32;
  cublasComputeType_t compute =
      precision == tilemul::Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  if (sums != Type::f32) compute = sums == Type::f64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32I;
  cublasLtMatmulDesc_t described = nullptr;
  require_cublas(cublasLtMatmulDescCreate(&described, compute, data_type(sums)));
  const std::shared_ptr<cublasLtMatmulDescOpaque_t> operation(described,
                                                              &cublasLtMatmulDescDestroy);
  for (const auto& [attribute, operand] :
       {std::pair{CUBLASLT_MATMUL_DESC_TRANSA, &b}, {CUBLASLT_MATMUL_DESC_TRANSB, &a}}) {
    const cublasOperation_t turn = has_rows(*operand) ? CUBLAS_OP_N : CUBLAS_OP_T;
    require_cublas(cublasLtMatmulDescSetAttribute(described, attribute, &turn, sizeof turn));
  }
  const auto first = layout_of(b);
  const auto second = layout_of(a);
  const auto output = layout_of(c);

  cublasLtMatmulPreferenceOpaque_t preference{};
  require_cublas(cublasLtMatmulPreferenceInit(&preference));
  require_cublas(
      cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                           &cublas_workspace_bytes, sizeof cublas_workspace_bytes));
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle, described, first.get(), second.get(), output.get(),
                                     output.get(), &preference, 1, &choice, &found);
  if (status != CUBLAS_STATUS_SUCCESS || found == 0) return nullptr;
  return [=, one = Factors(sums).one](const void* left, const void* right, void* result) {
    require_cublas(cublasLtMatmul(handle, operation.get(), one, right, first.get(), left,
                                  second.get(), &Factors::zero, result, output.get(), result,
                                  output.get(), &choice.algo, workspace.get(),
                                  cublas_workspace_bytes, stream));
  };
}

std::string cublas_version() { return std::to_string(cublasLtGetVersion()); }

}  // namespace bench
