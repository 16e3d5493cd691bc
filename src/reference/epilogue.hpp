// The numerics contract as plain scalar code: from one sum to its element of C.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "format/post_op_math.hpp"
#include "problem/shapes.hpp"
#include "reference/elements.hpp"
#include "tilemul/options.hpp"

namespace tilemul::reference {

template <class Float>
struct Sum {
  Float value = 0;
  /// In place of `value`, for a sum of the caller's integers.
  std::optional<std::int64_t> exact = std::nullopt;
  /// alpha times the operands' scales, and whether there are any such scales.
  Float factor = 1;
  bool scaled = false;
};

/// The vector struct with which the post-ops are defined.
template <class Float>
struct OneLane {
  using Scalar = Float;
  using Vector = VectorOf<Float, 1>;

  static Vector splat(Float value) { return Vector{value}; }
  static Vector fma(Vector a, Vector b, Vector c) { return splat(std::fma(a[0], b[0], c[0])); }
  static Vector sqrt(Vector x) { return splat(std::sqrt(x[0])); }
};

/// The arguments are those of `PostOpMath::apply`.
template <class Float>
Float apply_post_op(Op op, Float x, Float y, Float a, Float b) {
  using Lane = OneLane<Float>;
  static constexpr auto functions = []<std::size_t... Ops>(std::index_sequence<Ops...>) {
    return std::array{&PostOpMath<Lane>::template apply<static_cast<Op>(Ops)>...};
  }(std::make_index_sequence<op_count>());
  return functions[static_cast<std::size_t>(op)](Lane::splat(x), Lane::splat(y), Lane::splat(a),
                                                 Lane::splat(b))[0];
}

template <class Float>
class Epilogue {
 public:
  Epilogue(const View& c, const Options& options) : c_(c), options_(options) {
    for (std::size_t index = 0; index < options.post_ops.size(); ++index)
      ops_.push_back(options.post_ops[index]);
  }

  void store(const Sum<Float>& sum, const Dims& index) const {
    double value =
        sum.exact && stays_exact(sum) ? exact_value(*sum.exact, index) : rounded_value(sum, index);
    if (options_.saturate && is_float8(c_.type()) && !std::isnan(value)) {
      value = std::clamp(value, -traits(c_.type()).largest, traits(c_.type()).largest);
    }
    store_element(c_.type(), static_cast<std::byte*>(c_.data()) + place_of(c_, index).byte, value);
  }

 private:
  [[nodiscard]] bool stays_exact(const Sum<Float>& sum) const {
    const Options& o = options_;
    return !sum.scaled && o.alpha == 1 && (!o.bias || is_integer(o.bias->type())) &&
           (o.beta == 0 || (o.beta == 1 && is_integer(c_.type()))) && ops_.empty() &&
           !o.out_scale && is_whole(o.out_zero_point);
  }

  [[nodiscard]] double exact_value(std::int64_t sum, const Dims& index) const {
    if (options_.bias) sum += static_cast<std::int64_t>(element(*options_.bias, index));
    if (options_.beta == 1) sum += static_cast<std::int64_t>(element(c_, index));
    return static_cast<double>(sum) + parameter_at(options_.out_zero_point, index, 0);
  }

  [[nodiscard]] Float rounded_value(const Sum<Float>& sum, const Dims& index) const {
    const auto rounded = [](auto number) { return static_cast<Float>(number); };
    const double bias = options_.bias ? element(*options_.bias, index) : 0;
    const bool bias_joins = sum.exact && options_.bias && options_.bias->type() == Type::i32;
    Float x = sum.exact ? rounded(*sum.exact + (bias_joins ? static_cast<std::int64_t>(bias) : 0))
                        : sum.value;
    x *= sum.factor;
    if (options_.bias && !bias_joins) x += rounded(bias);
    if (options_.beta != 0) x = std::fma(rounded(options_.beta), rounded(element(c_, index)), x);
    for (const PostOp& op : ops_) {
      const double y = op.op == Op::sum ? element(c_, index, op.old_type.value_or(c_.type()))
                                        : parameter_at(op.operand, index, 0);
      x = apply_post_op(op.op, x, rounded(y), rounded(parameter_at(op.condition, index, op.alpha)),
                        rounded(op.beta));
    }
    if (options_.out_scale) x /= rounded(parameter_at(options_.out_scale, index, 1));
    if (options_.out_zero_point) x += rounded(parameter_at(options_.out_zero_point, index, 0));
    return x;
  }

  const View& c_;
  const Options& options_;
  std::vector<PostOp> ops_;
};

}  // namespace tilemul::reference
