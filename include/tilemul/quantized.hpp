// Operands whose value is (code - zero_point) * scale * global_scale.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tilemul/executor.hpp"
#include "tilemul/parameter.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// The elements that share a scale. The last block along each axis may be short.
struct Block {
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  friend bool operator==(const Block&, const Block&) = default;
};

/// A tensor here has one element or at least two dimensions, since a bare vector is ambiguous. It
/// broadcasts against the operand's blocks: [..., ceil(rows / r), ceil(columns / c)].
struct Quantization {
  /// Of any float type, or e8m0.
  Parameter scale = std::nullopt;
  /// Whole numbers from -128 to 255, for integer codes.
  Parameter zero_point = std::nullopt;
  Block block = {};
  /// One for each matrix, or one for all. It is applied after the sum.
  Parameter global_scale = std::nullopt;
};

/// Codes with their scales and zero points. It can be passed wherever an operand's view is
/// expected; that view must not outlive it. Only one made by `quantize` owns memory.
class TILEMUL_API Quantized {
 public:
  /// Takes existing codes as they are, after checking the shapes and types. `storage` is kept alive
  /// as long as any copy is.
  Quantized(const ConstView& codes, const Quantization& quantization,
            std::shared_ptr<const void> storage = nullptr);
  Quantized(const Quantized& other) noexcept;
  Quantized& operator=(const Quantized& other) noexcept;
  ~Quantized() = default;

  [[nodiscard]] Type type() const noexcept { return view_.type(); }
  [[nodiscard]] const Dims& shape() const noexcept { return view_.shape(); }
  /// Without the scales.
  [[nodiscard]] ConstView codes() const noexcept;
  [[nodiscard]] const Quantization& quantization() const noexcept { return quantization_; }

  /// The last two axes exchanged; nothing is copied.
  [[nodiscard]] Quantized transposed() const;

  operator const ConstView&() const noexcept { return view_; }

 private:
  void attach() noexcept;

  ConstView view_;
  Quantization quantization_;
  std::shared_ptr<const void> storage_;
};

struct QuantizeOptions {
  /// How many consecutive elements along `axis` share a scale. By default 32 for a 4-bit type, and
  /// the whole axis otherwise. The MX formats and NVFP4 fix it.
  std::optional<std::int64_t> group_size = std::nullopt;
  /// -2 is K of a right operand, and -1 is K of a left one.
  int axis = -2;
  /// Instead of groups, such as {128, 128}.
  std::optional<Block> block = std::nullopt;
  /// f32, f16 or bf16. By default f16 for i4 and u4, and f32 otherwise.
  std::optional<Type> scale_type = std::nullopt;
  /// Null is the default executor.
  Executor* executor = nullptr;
};

/// Quantizes a finite matrix, or a batch of them, to i8, u8, i4, u4, e4m3, e5m2, hif8 or e2m1.
/// Unsigned types get zero points. The codes are contiguous along the same axis as `values` is.
TILEMUL_API Quantized quantize(const ConstView& values, Type type,
                               const QuantizeOptions& options = {});
/// `format` is a type's name, "mxfp4", "mxfp8" (which is e4m3), "mxfp8_e5m2" or "nvfp4".
TILEMUL_API Quantized quantize(const ConstView& values, std::string_view format,
                               const QuantizeOptions& options = {});

}  // namespace tilemul
