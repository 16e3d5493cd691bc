// The product: at once, in groups of rows, or planned and run many times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "tilemul/options.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// Multiplies `a` [..., M, K] by `b` [..., K, N] into `c` [..., M, N], with the broadcasting and
/// the treatment of vectors of `numpy.matmul`. `c` must share no element with `a` or `b`.
TILEMUL_API void matmul(const ConstView& a, const ConstView& b, const View& c,
                        const Options& options);
TILEMUL_API void matmul(const ConstView& a, const ConstView& b, const View& c);

/// Multiplies each group of rows of `a` [M, K] by its own matrix of `weights` [E, K, N], into the
/// same rows of `c` [M, N]. Group e ends before row `offsets[e]`; the last offset is M. The bias is
/// [E, N] or [N], and the other tensors of `options` broadcast against `c`.
TILEMUL_API void grouped_matmul(const ConstView& a, const ConstView& weights,
                                std::span<const std::int64_t> offsets, const View& c,
                                const Options& options = {});
/// The same with E separate matrices, alike in everything but their data.
TILEMUL_API void grouped_matmul(const ConstView& a, std::span<const ConstView> weights,
                                std::span<const std::int64_t> offsets, const View& c,
                                const Options& options = {});

/// The shape that `c` must have.
TILEMUL_API Dims result_shape(const Dims& a, const Dims& b);
/// The same for `grouped_matmul`, whose groups share one matrix.
TILEMUL_API Dims grouped_result_shape(const Dims& a, const Dims& weights);

/// The usual type for `c`: i32 for two integer types; A's if it is a float of 16 bits or more and B
/// is the same or narrower; otherwise f32, or f64 if an operand is.
TILEMUL_API Type result_type(Type a, Type b);
/// The same, but i32 only if no scale or option takes the product out of the integers.
TILEMUL_API Type result_type(const ConstView& a, const ConstView& b, const Options& options);

/// The data of an operand's scales and zero points. A `Packed` brings its own.
struct QuantizationData {
  const void* scale = nullptr;
  const void* zero_point = nullptr;
  const void* global_scale = nullptr;
};

/// The data of one run of a `Plan`, laid out like the views that it was made from. A parameter that
/// was given as a number is part of the plan, and has no pointer.
struct Tensors {
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
  const void* bias = nullptr;
  QuantizationData a_quantization = {};
  QuantizationData b_quantization = {};
  /// One for each tensor of the post-ops, in order; `select` has its condition first.
  std::span<const void* const> post_ops = {};
  const void* out_scale = nullptr;
  const void* out_zero_point = nullptr;
  /// On a GPU, in place of the stream of the plan's options.
  std::optional<void*> stream = std::nullopt;
};

/// The pointers that these views hold. Those of the post-ops are written to `post_op_data`.
TILEMUL_API Tensors tensors_of(const ConstView& a, const ConstView& b, const View& c,
                               const Options& options,
                               std::span<const void*, max_post_op_tensors> post_op_data);

/// A product whose shapes, types and strides were validated and scheduled once. It is immutable,
/// keeps no pointer to the tensors, and may run on many threads at the same time.
class TILEMUL_API Plan {
 public:
  Plan(const ConstView& a, const ConstView& b, const View& c, const Options& options = {});
  // Copies share the state; without a move, no Plan is ever empty.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  /// Runs with scratch memory borrowed from a bounded pool.
  void run(const Tensors& tensors) const;
  /// Runs with your scratch memory: `workspace_bytes()` or more, of any alignment and contents.
  /// On a GPU it is the device's.
  void run(const Tensors& tensors, std::span<std::byte> workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept;
  [[nodiscard]] int workers() const noexcept;
  /// One line on the kernel, blocking and schedule chosen. Its wording is not an interface.
  [[nodiscard]] std::string summary() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilemul
