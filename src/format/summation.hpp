// The order in which float products are summed. Changing either number changes results.
#pragma once

#include "base/arithmetic.hpp"

namespace tilemul {

/// A chunk is one FMA chain from zero over this many k.
inline constexpr Index chunk_depth = 256;
/// A span is this many chunks, added left to right. Spans are added left to right.
inline constexpr Index span_chunks = 64;
inline constexpr Index span_depth = span_chunks * chunk_depth;

}  // namespace tilemul
