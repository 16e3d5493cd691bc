// The product, C = convert(alpha * A B + bias + beta * C): at once, or planned and run many times.
#pragma once

#include <cstddef>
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

/// The shape that `c` must have.
TILEMUL_API Dims result_shape(const Dims& a, const Dims& b);

/// The usual type for `c`: A's where B is the same or narrower, otherwise f32 or f64.
TILEMUL_API Type result_type(Type a, Type b);

/// The data of one run of a `Plan`, laid out like the views that it was made from.
struct Tensors {
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
  const void* bias = nullptr;
};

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
