// The order in which products are summed. Changing either number changes results.
#pragma once

#include <cstdint>

#include "base/arithmetic.hpp"

namespace tilemul {

/// A chunk is one FMA chain from zero over this many k.
inline constexpr Index chunk_depth = 256;
/// A span is this many chunks, added left to right. Spans are added left to right.
inline constexpr Index span_chunks = 64;
inline constexpr Index span_depth = span_chunks * chunk_depth;

/// `precision` int8 takes the largest f32 for this, the one below it. Its own scale would round up,
/// and 127 times that is infinite.
inline constexpr float largest_magnitude_for_int8 = 0x1.FFFFFCp127F;

enum class Summation : std::uint8_t {
  /// An operand is a float: the elements' values form the chains.
  floats,
  /// Both are integers: the sum is exact, in any order.
  exact,
  /// Both are integers, and a scale varies along K: exact sums of blocks form the chains.
  scaled_blocks,
};

}  // namespace tilemul
