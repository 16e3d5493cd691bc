// With few rows of A, each panel of B is streamed once and decoded in the kernel. Otherwise a block
// of integers is decoded once into L2, and floats are left to the float kernels.
#include "cpu/panel_blocking.hpp"

#include <algorithm>

#include "cpu/stage.hpp"

namespace tilemul::cpu {
namespace {

/// Past this many passes over B, decoding it once into a buffer is cheaper.
constexpr Index most_passes = 4;
/// Past this many rows, the float kernels and their larger blocks are as fast.
constexpr Index most_float_rows = 32;
/// A block's scales and zero points stay in L2 however small their groups are.
constexpr Index most_segments = 1024;

/// Whether every code of A less its zero point fits i8.
bool a_fits_bytes(const Problem& problem) {
  return problem.a.type != Type::u8 && !problem.a_scaling().zero_point;
}

const PanelFamily* choose_family(const Problem& problem, const PanelSet& set) {
  const Type type = problem.b.type;
  const auto in_place = [&](AForm form) -> const PanelFamily* {
    const PanelFamily* family = set.find(type, form, false);
    return family != nullptr && problem.m <= most_passes * family->height ? family : nullptr;
  };
  if (problem.summation == Summation::floats) {
    const bool aligned = problem.b_scaling().group() % step_depth == 0;
    return aligned && problem.m <= most_float_rows ? set.find(type, AForm::floats, false) : nullptr;
  }
  AForm form = traits(type).bits == 8 ? AForm::pairs_for_bytes : AForm::pairs_for_nibbles;
  if (a_fits_bytes(problem) && set.find(type, AForm::quads_for_nibbles, true) != nullptr) {
    form = AForm::quads_for_nibbles;
  }
  const PanelFamily* family = in_place(form);
  return family != nullptr ? family : set.find(type, form, true);
}

Index chunks_fitting(Index budget, Index bytes_per_k) {
  return std::clamp(round_down(budget / bytes_per_k, chunk_depth), chunk_depth, span_depth);
}

}  // namespace

std::optional<Blocking> choose_panel_blocking(const Problem& problem, const KernelSet& set,
                                              const Caches& caches) {
  if (!is_narrow(problem.b.type) || set.panels == nullptr || problem.k == 0) return std::nullopt;
  const PanelFamily* const family = choose_family(problem, *set.panels);
  if (family == nullptr) return std::nullopt;
  const bool packed = problem.b.layout == Layout::column_panels;
  const bool streams = family->expand == nullptr;
  Blocking blocking{.family = nullptr,
                    .panel_family = family,
                    .vectors = wide_panels * panel_width / set.lanes,
                    .a = Supply::staged,
                    .b = packed && streams ? Supply::in_place : Supply::staged,
                    .rows = family->height,
                    .columns = 4 * panel_width,
                    .depth = chunks_fitting(caches.l2 / 2, problem.m * word_bytes),
                    .depth_first = false,
                    .prefetch_a = false,
                    .prefetch_b = packed,
                    .tile_rows = streams ? problem.m : 512,
                    .tile_columns = streams ? 4096 : 1024};
  const bool along_rows = !packed && !runs_down_columns(problem.b);
  if (!streams) {
    // A strip of A takes half of L1, and the block of B half of L2.
    blocking.depth =
        chunks_fitting(caches.l1 / 2, family->height * a_step_bytes(family->a_form) / step_depth);
    if (along_rows) blocking.depth = std::min(blocking.depth, 2 * chunk_depth);
    const Index column_bytes = std::min(blocking.depth, round_up(problem.k, step_depth)) *
                               family->b_step_bytes / (step_depth * panel_width);
    blocking.columns = std::clamp(round_down(caches.l2 / 2 / column_bytes, panel_width),
                                  panel_width, blocking.tile_columns);
  } else if (along_rows) {
    // The hardware prefetches a row well only if a long run of it is read.
    blocking.depth = chunk_depth;
    blocking.columns = 1024;
  } else if (!packed) {
    blocking.columns = wide_panels * panel_width;
    blocking.depth = std::min(blocking.depth, chunks_fitting(caches.l2 / 4, blocking.columns));
  }
  const SegmentCuts cuts(problem);
  while (blocking.depth > chunk_depth && cuts.most_segments(blocking.depth) > most_segments) {
    blocking.depth = round_up(blocking.depth / 2, chunk_depth);
  }
  return blocking;
}

PanelBuffers::PanelBuffers(const Problem& problem, const Blocking& blocking, Index tile_rows,
                           Index tile_columns) {
  const PanelFamily& family = *blocking.panel_family;
  const SegmentCuts cuts(problem);
  const Index depth = std::min(blocking.depth, problem.k);
  const Index steps = ceil_div(depth, step_depth);
  const Index panels = ceil_div(std::min(blocking.columns, tile_columns), panel_width);
  const Index segment_count = cuts.most_segments(depth);
  const auto reserve = [&](Index rows, Index row_bytes) {
    const Buffer buffer{total, padded_stride(row_bytes)};
    total += rows * buffer.stride;
    return buffer;
  };
  const auto parameters = [](Index count) { return spread_stride(count * word_bytes); };

  const bool packed = problem.b.layout == Layout::column_panels;
  words = reserve(packed ? 0 : panels, steps * panel_width * traits(problem.b.type).bits);
  // A step that two segments share is written for each.
  const bool ragged = cuts.a % step_depth != 0 || cuts.b % step_depth != 0;
  const Index written_steps = steps + (ragged ? segment_count : 0);
  expanded =
      reserve(family.expand == nullptr ? 0 : panels,
              (written_steps * family.b_step_bytes) + (segment_count * family.b_segment_bytes));
  b_scales = reserve(SegmentCuts::most_groups(depth, cuts.b), parameters(panels * panel_width));
  b_zero_points =
      reserve(SegmentCuts::most_groups(depth, cuts.b), parameters(panels * panel_width));

  const bool integers = family.a_form != AForm::floats;
  const Index rows_at_once = integers ? std::min(tile_rows, decoded_rows) : 0;
  decoded_a = reserve(rows_at_once, steps * a_step_bytes(AForm::floats));
  a_scales = reserve(rows_at_once, parameters(SegmentCuts::most_groups(depth, cuts.a)));
  a = reserve(tile_rows, (written_steps * a_step_bytes(family.a_form)) +
                             (integers ? segment_count * Index{sizeof(RowTerms)} : 0));
  segments = reserve(1, segment_count * Index{sizeof(Segment)}).offset;
}

}  // namespace tilemul::cpu
