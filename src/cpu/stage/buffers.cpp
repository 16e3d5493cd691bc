// Sizing the staging buffers.
#include "cpu/stage/buffers.hpp"

#include <utility>

#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {

PackedA::PackedA(const Problem& problem, const KernelSet& set, const Kernel& kernel, Index rows,
                 Index depth) {
  if (kernel.a == AFormat::floats) {
    stride = padded_stride(depth * set.element());
    bytes = rows * stride;
    return;
  }
  const SegmentCuts cuts(problem);
  const Index segments = cuts.most_segments(depth);
  const Index written =
      round_up(depth, kernel.step) + (cuts.is_ragged(kernel.step) ? segments * kernel.step : 0);
  const bool overruns =
      kernel.unit != nullptr || (cuts.a | cuts.b | problem.k) % regular_depth != 0;
  Index row_bytes = written * set.a_bytes(kernel);
  if (overruns && traits_of(kernel.a).is_integer) row_bytes += cache_line;
  if (has_row_terms(problem, kernel)) {
    terms = row_bytes;
    if (!has_column_terms(problem, kernel) && !problem.b_scaling().zero_point) term_bytes /= 2;
    row_bytes += segments * term_bytes;
  }
  stride = padded_stride(row_bytes);
  // A matrix unit loads whole registers, past the last row.
  bytes = (rows + (kernel.unit != nullptr ? kernel.unit->rows : 0)) * stride;
}

StagingBuffers::StagingBuffers(const Problem& problem, const KernelSet& set, const Kernel& kernel,
                               Index depth, Index columns, bool stages_b, bool in_panels) {
  const auto reserve = [&](Index rows, Index row_bytes) {
    const Buffer buffer{bytes, padded_stride(row_bytes)};
    bytes += rows * buffer.stride;
    return buffer;
  };
  const auto parameters = [](Index values) { return spread_stride(values * word_bytes); };
  const Index rows = std::min(problem.m, decoded_rows);
  if (kernel.a != AFormat::floats) {
    a_bytes = reserve(std::min(problem.m, transposed_rows), round_up(depth, cache_line));
    // No A needs both.
    const Index end = std::exchange(bytes, a_bytes.offset);
    a_codes = reserve(rows, parameters(depth));
    bytes = std::max(bytes, end);
  }
  if (!kernel.takes_words()) {
    if (!stages_b) return;
    b_row_stride = in_panels ? set.main_columns() * set.element()
                             : reserve(depth, columns * set.element()).stride;
    if (in_panels) b = reserve(ceil_div(columns, set.main_columns()), depth * b_row_stride);
    return;
  }
  const Index panels = ceil_div(columns, panel_width);
  b_row_stride = panel_width * kernel.b_bits() / 8;
  b = reserve(stages_b ? panels : 0, round_up(depth, kernel.step) * b_row_stride);
  const SegmentCuts cuts(problem);
  const Index count = cuts.most_segments(depth);
  repeats_segments = chunk_depth % std::max<Index>(cuts.a, 1) == 0 &&
                     chunk_depth % std::max<Index>(cuts.b, 1) == 0;
  segments = reserve(1, count * Index{sizeof(Segment)}).offset;
  if (kernel.widens() && problem.b.layout != Layout::column_panels) {
    const Index panel_bytes = round_up(depth, kernel.step) * 2 * traits(problem.b.type).bits;
    // Rows of B are read a whole cache line at a time.
    const Index fewest = runs_down_columns(problem.b) ? 1 : 4;
    word_panels = std::min(panels, std::max(16 * kibibyte / panel_bytes, fewest));
    words = reserve(word_panels, panel_bytes);
  }
  column_terms = reserve(has_column_terms(problem, kernel) ? count : 0, panels * word_row_bytes);
  const Index b_groups = SegmentCuts::most_groups(depth, cuts.b);
  b_scales = reserve(b_groups, parameters(panels * panel_width));
  b_zero_points = reserve(b_groups, parameters(panels * panel_width));
  if (kernel.a == AFormat::floats) return;
  a_scales = reserve(rows, parameters(SegmentCuts::most_groups(depth, cuts.a)));
  a_zero_points = reserve(rows, parameters(SegmentCuts::most_groups(depth, cuts.a)));
}

}  // namespace tilemul::cpu
