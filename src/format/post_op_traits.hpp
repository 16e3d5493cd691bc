// The table of post-ops.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "tilemul/post_ops.hpp"

namespace tilemul {

/// What a post-op reads besides the running value.
enum class OpKind : std::uint8_t { none, numbers, arithmetic, comparison, selection, old_output };

struct OpTraits {
  /// Stands for the usual value of a number that has none.
  static constexpr double required = std::numeric_limits<double>::quiet_NaN();

  std::string_view name;
  OpKind kind;
  std::size_t numbers;
  std::array<double, 2> usual;
};

inline constexpr auto op_table = [] {
  constexpr double required = OpTraits::required;
  std::array<OpTraits, op_count> table{};
  std::size_t row = 0;
#define TILEMUL_POST_OP(name, kind, numbers, alpha, beta) \
  table[row++] = {#name, OpKind::kind, numbers, {alpha, beta}};
#include "format/post_op_list.inc"
#undef TILEMUL_POST_OP
  return table;
}();

#define TILEMUL_POST_OP(op, ...) \
  static_assert(op_table[static_cast<std::size_t>(Op::op)].name == #op);
#include "format/post_op_list.inc"
#undef TILEMUL_POST_OP

template <Op Of>
// NOLINTNEXTLINE(modernize-avoid-c-style-cast): it takes the argument for one
inline constexpr OpKind op_kind = op_table[static_cast<std::size_t>(Of)].kind;

}  // namespace tilemul
