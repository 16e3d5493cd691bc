// The formats in which micro-kernels read their operands, and the packers that write them.
//
// Where a scale or zero point varies along K, a block is cut into segments, within which neither
// changes. With a' and b' the codes as they are multiplied, and za and zb their zero points, an
// integer segment's sum is
//
//     sum of a' b'  -  za * sum of b'  -  zb * sum of (a' - za)
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "cpu/kernels/passes.hpp"
#include "format/matrix.hpp"

namespace tilemul::cpu {

/// A micro-kernel takes in packed words this many k at a time: a whole word of any narrow type.
inline constexpr Index step_depth = 8;
/// The commonest group of scales.
inline constexpr Index regular_depth = 32;

/// One row of a packed panel: a word of each column.
inline constexpr Index word_row_bytes = panel_width * word_bytes;

/// What a micro-kernel takes A as. Codes of 16 bits have their zero point subtracted.
enum class AFormat : std::uint8_t {
  floats,
  bf16,
  i8,
  u8,
  i8_for_nibbles,
  i16_for_bytes,
  i16_for_nibbles,
};

struct AFormatTraits {
  std::string_view name;
  /// Of an element; zero for the accumulator's size.
  Index bytes;
  bool is_integer;
  /// The type whose rows already have this format, if any.
  std::optional<Type> type;
  /// The k at each place of a step, which meets the same k as B's words are taken apart.
  std::array<std::uint8_t, step_depth> order{0, 1, 2, 3, 4, 5, 6, 7};

  /// Whether the first half of a step holds its first k.
  [[nodiscard]] constexpr bool keeps_halves_apart() const {
    return (order[0] | order[1] | order[2] | order[3]) < step_depth / 2;
  }
};

/// Indexed by `AFormat`.
inline constexpr std::array<AFormatTraits, 7> a_format_table{{
    {"", 0, false, std::nullopt},
    {"bf16", 2, false, Type::bf16},
    {"i8", 1, true, Type::i8},
    {"u8", 1, true, Type::u8},
    {"i8", 1, true, std::nullopt, {0, 2, 4, 6, 1, 3, 5, 7}},
    {"i16", 2, true, std::nullopt, {0, 2, 1, 3, 4, 6, 5, 7}},
    {"i16", 2, true, std::nullopt, {0, 4, 1, 5, 2, 6, 3, 7}},
}};

constexpr const AFormatTraits& traits_of(AFormat format) {
  return a_format_table[static_cast<std::size_t>(format)];
}

struct alignas(32) Segment {
  /// The k at which its first step starts, counted within the block.
  std::int32_t first;
  /// The same in packed A, where a step that two segments share is written for each.
  std::int32_t first_in_a;
  /// The k at the start of that step that are not its own, and its end counted from there.
  std::int32_t skipped;
  std::int32_t depth;
  /// Which of each operand's scales and zero points it uses, counted within the block.
  std::int32_t a_group;
  std::int32_t b_group;
  bool ends_chain;
};

/// What compensates and scales one segment of one row of an integer A.
struct RowTerms {
  float scale;
  /// All of the compensation that is the same for every column.
  std::int32_t start;
  /// Minus the sum of the codes, each less its zero point.
  float minus_sum;
  std::int32_t minus_zero_point;
};

/// A block's segments, and the terms that go with them. Null members are skipped.
struct Segments {
  std::span<const Segment> list;
  /// Whether an exact sum has only one; or each is a whole `regular_depth` group of a widened B,
  /// with no other column terms.
  bool are_regular = false;
  /// Whether an exact sum's only one has nothing but padding in the second half of its last step.
  bool ends_halfway = false;
  /// From the start of a row of packed A to its `RowTerms`, one for each segment; or zero.
  Index row_terms = 0;
  /// Of each; its second half is left out unless terms vary by column.
  Index term_bytes = sizeof(RowTerms);
  /// A row of i32 for each segment.
  Rows column_terms;
  /// A row of f32 for each of B's groups.
  Rows scales;
  Rows zero_points;
};

/// Rows of 8-bit codes to rewrite in a kernel's format, with zeros for the k of a step that are not
/// the segment's own. Up to `regular_depth` k more may be written, or a whole `step`.
struct APacking {
  Rows codes;
  Index rows;
  bool is_unsigned;
  Index step;
  const Segments& segments;
  /// One f32 for each group of each row, or null.
  Rows scales;
  Rows zero_points;
  /// The part of B's zero point that all columns share.
  std::int32_t b_zero_point;
  Rows target;
};

/// Packed panels, the rows of `words`, to widen into those of `target`. Column terms are written
/// where the segments have room for them; a null target asks for those alone.
struct Widening {
  Rows words;
  Index panels;
  Segments segments;
  Rows target;
};

using APacker = void (*)(const APacking& job);
using Widener = void (*)(const Widening& job);

}  // namespace tilemul::cpu
