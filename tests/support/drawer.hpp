// Drawing the tensors and options of a random product.
#pragma once

#include <deque>
#include <string>

#include "support/tensor.hpp"
#include "tilemul/tilemul.hpp"

namespace tilemul::test {

struct Sizes {
  Index m;
  Index n;
  Index k;
};

Sizes any_sizes(Random& random, Index k, Index multiply_adds);

/// Some of the trailing axes of `batch`, some of them shrunk to 1, then a matrix.
Dims broadcastable(Random& random, const Dims& batch, Index rows, Index columns);

Tensor any_tensor(Random& random, Type type, const Dims& shape, bool is_output = false);

std::string describe_view(const ConstView& view);
std::string describe_options(const Options& options);

/// Draws `per_round` products in each of TILEMUL_TEST_ROUNDS rounds, from TILEMUL_TEST_SEED, and
/// returns what `check` says is wrong with the first that it faults.
std::string first_wrong_product(int per_round, const std::function<std::string(Random&)>& check);

/// Draws the operands and options of quantized products, and keeps their memory alive.
class Drawer {
 public:
  /// With `sums_are_exact`, codes are small and scales powers of two, so that no order of summation
  /// rounds anything.
  explicit Drawer(Random& random, bool sums_are_exact = false)
      : random_(random), sums_are_exact_(sums_are_exact) {}

  /// The same operand twice: at plain strides for the reference, and in any layout.
  struct Operand {
    ConstView plain;
    ConstView laid_out;
  };

  /// `k_axis` is -1 for A and -2 for B.
  Operand operand(Type type, const Dims& shape, int k_axis);
  /// A bias, post-ops, and the output's scale and zero point, for `c`.
  void draw_epilogue(const Tensor& c, Options& options);
  /// A copy in NZ or ZN, or with 4-bit codes in pairs, or else the view itself.
  ConstView in_any_layout(const ConstView& view);
  const View& keep(const Tensor& tensor) { return tensors_.emplace_back(tensor).view(); }

 private:
  Quantization any_quantization(Type type, const Dims& shape, int k_axis);
  [[nodiscard]] Tensor any_codes(Type type, const Dims& shape);
  Dims any_broadcast(Dims shape);
  Parameter over_output(const Tensor& c);
  PostOp any_post_op(const Tensor& c);

  Random& random_;
  bool sums_are_exact_;
  std::deque<Tensor> tensors_;
  std::deque<Quantized> quantized_;
  std::deque<Packed> packed_;
};

/// Empty if `multiply`, which returns its plan in words, writes what the reference does. Now and
/// then it is given an output in blocks.
std::string what_is_wrong(Random& random, const Drawer::Operand& a, const Drawer::Operand& b,
                          const Tensor& c, const Options& options,
                          const std::function<std::string(const View&)>& multiply);

/// Whether an i32 bias would be refused, because there is no one sum for it to join.
bool refuses_i32_bias(const ConstView& a, const ConstView& b);

Type any_operand_type(Random& random, bool integer);
Type any_output_type(Random& random);

}  // namespace tilemul::test
