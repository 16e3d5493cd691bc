// Cutting a block into segments.
#include "cpu/stage/segments.hpp"

#include <new>

namespace tilemul::cpu {

std::span<const Segment> SegmentCuts::cut(Range depth, Index step, std::byte* memory) const {
  const auto first_border = [&](Index size) {
    return size == 0 ? depth.end : depth.begin - (depth.begin % size) + size;
  };
  Index a_border = first_border(a);
  Index b_border = first_border(b);
  Index chunk_border = at_chunks ? depth.begin + chunk_depth : depth.end;
  Segment segment{};
  std::size_t count = 0;
  for (Index k = depth.begin; k < depth.end; ++count) {
    const Index end = std::min({a_border, b_border, chunk_border, depth.end});
    segment.skipped = static_cast<std::int32_t>(k & (step - 1));
    segment.first = static_cast<std::int32_t>(k - depth.begin) - segment.skipped;
    segment.depth = segment.skipped + static_cast<std::int32_t>(end - k);
    segment.ends_chain = end == chunk_border || end == depth.end;
    new (memory + (count * sizeof(Segment))) Segment(segment);
    segment.first_in_a += static_cast<std::int32_t>((segment.depth + step - 1) & -step);
    if (end == chunk_border) chunk_border += chunk_depth;
    if (end == a_border) {
      a_border += a;
      ++segment.a_group;
    }
    if (end == b_border) {
      b_border += b;
      ++segment.b_group;
    }
    k = end;
  }
  return {std::launder(reinterpret_cast<const Segment*>(memory)), count};
}

}  // namespace tilemul::cpu
