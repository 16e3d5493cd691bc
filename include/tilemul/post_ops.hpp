// Element-wise steps that a product applies to its result before storing it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tilemul/parameter.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

inline constexpr std::size_t max_post_ops = 32;
/// In all of them together.
inline constexpr std::size_t max_post_op_tensors = 32;

/// What each does to the running value x, with numbers a and b or the operand y.
enum class Op : std::uint8_t {
  abs,
  exp,
  log,
  sqrt,
  square,
  tanh,
  logistic,
  round,  ///< To the nearest whole number, ties to even.
  mish,
  silu,
  gelu,
  gelu_tanh,
  relu,         ///< x if x > 0, else a x
  elu,          ///< x if x > 0, else a (e^x - 1)
  linear,       ///< a x + b
  pow,          ///< a x^b
  clip,         ///< x clamped to [a, b]
  swish,        ///< x / (1 + e^(-a x))
  hardsigmoid,  ///< a x + b clamped to [0, 1]
  hardswish,    ///< x hardsigmoid(x)
  soft_relu,    ///< ln(1 + e^(a x)) / a
  prelu,        ///< x if x > 0, else x y
  add,
  sub,
  mul,
  div,
  min,
  max,
  ge,  ///< 1 if x >= y, else 0; and so on.
  gt,
  le,
  lt,
  eq,
  ne,
  select,  ///< x where the condition is not zero, else y
  sum,     ///< x + a (old C - b)
};

inline constexpr std::size_t op_count = static_cast<std::size_t>(Op::sum) + 1;

/// Made by the functions below.
struct PostOp {
  Op op = Op::linear;
  double alpha = 1;
  double beta = 0;
  /// These broadcast against C, and may be C itself.
  Parameter operand = std::nullopt;
  Parameter condition = std::nullopt;
  /// For `sum`: the type that the old C is read as, if not its own. It has the same size.
  std::optional<Type> old_type = std::nullopt;
};

/// Any post-op that takes only numbers: `post_op(Op::elu, {0.5})`. Those left out get their usual
/// values, where there are such.
TILEMUL_API PostOp post_op(Op op, std::span<const double> numbers = {});
inline PostOp post_op(Op op, std::initializer_list<double> numbers) {
  return post_op(op, std::span(numbers.begin(), numbers.size()));
}
/// Any post-op that takes an operand: `binary(Op::max, floor)`.
TILEMUL_API PostOp binary(Op op, const Parameter& operand);

inline PostOp gelu() { return {Op::gelu}; }
inline PostOp gelu_tanh() { return {Op::gelu_tanh}; }
inline PostOp silu() { return {Op::silu}; }
inline PostOp relu(double negative_slope = 0) { return {Op::relu, negative_slope}; }
inline PostOp clip(double low, double high) { return {Op::clip, low, high}; }
inline PostOp add(const Parameter& operand) { return binary(Op::add, operand); }
inline PostOp mul(const Parameter& operand) { return binary(Op::mul, operand); }
inline PostOp prelu(const Parameter& slopes) { return binary(Op::prelu, slopes); }
inline PostOp select(const Parameter& condition, const Parameter& otherwise) {
  return {.op = Op::select, .operand = otherwise, .condition = condition};
}
inline PostOp sum(double scale = 1, double zero_point = 0,
                  std::optional<Type> old_type = std::nullopt) {
  return {.op = Op::sum, .alpha = scale, .beta = zero_point, .old_type = old_type};
}

TILEMUL_API std::string_view name_of(Op op);
/// Accepts any letter case, and throws `Error` listing the names for any other.
TILEMUL_API Op parse_op(std::string_view name);
/// How many operands it takes: 2 for `select`, 1 from `prelu` to `ne`, and otherwise none.
TILEMUL_API int operands_of(Op op);

/// A list of post-ops. It allocates nothing, so it may be written out in every call.
class TILEMUL_API PostOps {
 public:
  constexpr PostOps(std::nullopt_t /*nothing*/ = std::nullopt) noexcept {}
  PostOps(std::initializer_list<PostOp> ops) : PostOps(std::span(ops.begin(), ops.size())) {}
  PostOps(const std::vector<PostOp>& ops) : PostOps(std::span(ops)) {}
  PostOps(std::span<const PostOp> ops) {
    for (const PostOp& op : ops) push_back(op);
  }

  /// Throws if that makes too many post-ops or tensors.
  void push_back(const PostOp& op);

  [[nodiscard]] constexpr bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] PostOp operator[](std::size_t index) const;

 private:
  struct Argument {
    enum class Kind : std::uint8_t { none, number, tensor } kind;
    std::uint8_t tensor;
    double number;
  };
  struct Entry {
    Op op;
    bool has_old_type;
    Type old_type;
    double alpha;
    double beta;
    Argument condition;
    Argument operand;
  };
  // Nothing here is cleared or destroyed: g++ clears all of an `Options` that has a destructor,
  // which takes as long as a tiny product.
  struct Storage {
    Storage() noexcept;
    std::array<Entry, max_post_ops> entries;
    std::array<std::optional<ConstView>, max_post_op_tensors> tensors;
  };

  std::size_t size_ = 0;
  std::size_t tensor_count_ = 0;
  std::optional<Storage> storage_;
};

}  // namespace tilemul
