// With few rows of A, each panel of B is streamed once and decoded in the kernel. Otherwise a block
// of integers is decoded once into L2, and floats are left to the float kernels.
#include "cpu/plan/panel_blocking.hpp"

#include <algorithm>

#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {
namespace {

/// Past this many passes over B, decoding it once into a buffer is cheaper.
constexpr Index most_passes = 4;
/// Past this many rows, the float kernels and their larger blocks are as fast.
constexpr Index most_float_rows = 32;
/// A block's scales and zero points stay in L2 however small their groups are.
constexpr Index most_segments = 1024;

/// Shallower segments would leave much of each tile empty, and their scales take longer than it.
bool fills_tiles(const Problem& problem) {
  const SegmentCuts cuts(problem);
  const auto deep = [](Index group) { return group == 0 || group >= tile_row_bytes; };
  return 2 * problem.m > tile_height && deep(cuts.a) && deep(cuts.b);
}

const PanelFamily* choose_integers(const Problem& problem, const PanelSet& set) {
  const auto best = [&](AForm form) {
    const PanelFamily* family = set.find(problem.b.type, form, false);
    const bool few_rows = family != nullptr && problem.m <= most_passes * family->height;
    return few_rows ? family : set.find(problem.b.type, form, true);
  };
  const PanelFamily* family = nullptr;
  if (traits(problem.b.type).bits == 4) {
    if (a_fits_bytes(problem)) family = best(AForm::quads_for_nibbles);
    return family != nullptr ? family : best(AForm::pairs_for_nibbles);
  }
  // A byte form has one zero point of A for each segment.
  if (SegmentCuts(problem).a == problem.a_scaling().group()) {
    if (fills_tiles(problem)) family = best(AForm::lines_for_bytes);
    if (family == nullptr) family = best(AForm::quads_for_bytes);
  }
  return family != nullptr ? family : best(AForm::pairs_for_bytes);
}

const PanelFamily* choose_family(const Problem& problem, const KernelSet& set,
                                 Determinism determinism) {
  if (set.panels == nullptr || problem.k == 0) return nullptr;
  if (takes_bf16_dots(problem, set, determinism))
    return set.panels->find(Type::bf16, AForm::bf16, false);
  if (!is_narrow(problem.b.type)) return nullptr;
  if (problem.summation != Summation::floats) return choose_integers(problem, *set.panels);
  const bool suits = problem.b_scaling().group() % step_depth == 0 && problem.m <= most_float_rows;
  return suits ? set.panels->find(problem.b.type, AForm::floats, false) : nullptr;
}

Index chunks_fitting(Index budget, Index bytes_per_k) {
  return std::clamp(round_down(budget / bytes_per_k, chunk_depth), chunk_depth, span_depth);
}

}  // namespace

std::optional<Blocking> choose_panel_blocking(const Problem& problem, const KernelSet& set,
                                              const Caches& caches, Determinism determinism) {
  const PanelFamily* const family = choose_family(problem, set, determinism);
  if (family == nullptr) return std::nullopt;
  const bool packed = problem.b.layout == Layout::column_panels;
  const bool streams = family->expand == nullptr &&
                       (family->a_form != AForm::bf16 || problem.m <= most_passes * family->height);
  const Index width = std::max<Index>(family->wide_panels, 2) * panel_width;
  Blocking blocking{.family = nullptr,
                    .panel_family = family,
                    .vectors = width / set.lanes,
                    .a = Supply::staged,
                    .b = packed && streams ? Supply::in_place : Supply::staged,
                    .rows = family->height,
                    .columns = 4 * panel_width,
                    .depth = chunks_fitting(caches.l2 / 2, problem.m * word_bytes),
                    .depth_first = false,
                    .prefetch_a = false,
                    .prefetch_b = packed,
                    .tile_rows = streams ? problem.m : 512,
                    .tile_columns = streams ? 4096 : 1024,
                    .streams_panels = streams};
  // Up to this width, a copy of A would cost more than it saves.
  if (family->a_form == AForm::bf16 && family->unit == nullptr && problem.a.rows_contiguous() &&
      problem.n <= 256) {
    blocking.a = Supply::in_place;
  }
  const bool along_rows = !packed && !runs_down_columns(problem.b);
  if (!streams) {
    // A strip of A takes half of L1, and the block of B half of L2.
    blocking.depth =
        chunks_fitting(caches.l1 / 2, family->height * a_step_bytes(family->a_form) / step_depth);
    if (along_rows) blocking.depth = std::min(blocking.depth, 2 * chunk_depth);
    const Index column_bytes = std::min(blocking.depth, round_up(problem.k, step_depth)) *
                               family->b_step_bytes / (step_depth * panel_width);
    blocking.columns =
        std::clamp(round_down(caches.l2 / 2 / column_bytes, width), width, blocking.tile_columns);
  } else if (along_rows) {
    // The hardware prefetches a row well only if a long run of it is read.
    blocking.depth = chunk_depth;
    blocking.columns = traits(problem.b.type).bits > 8 ? 512 : 1024;
  } else if (!packed) {
    blocking.columns = width;
    blocking.depth =
        std::min(blocking.depth, chunks_fitting(caches.l2 / 4, width * size_of(problem.b.type)));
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

  const AForm form = family.a_form;
  words = reserve(copies_words(problem, blocking) ? panels : 0,
                  round_up(steps, step_unit(form)) * panel_width * traits(problem.b.type).bits);
  // A step that two segments share is written for each.
  const bool ragged = cuts.a % step_depth != 0 || cuts.b % step_depth != 0;
  const Index padding = (ragged ? 1 : 0) + step_unit(form) - 1;
  const Index written_steps = steps + (padding * (form == AForm::bf16 ? 1 : segment_count));
  expanded =
      reserve(family.expand == nullptr ? 0 : panels,
              (written_steps * family.b_step_bytes) + (segment_count * family.b_segment_bytes));
  b_scales = reserve(SegmentCuts::most_groups(depth, cuts.b), parameters(panels * panel_width));
  b_zero_points =
      reserve(SegmentCuts::most_groups(depth, cuts.b), parameters(panels * panel_width));

  const Index rows_at_once = form != AForm::floats ? std::min(tile_rows, decoded_rows) : 0;
  decoded_a = reserve(rows_at_once, steps * a_step_bytes(AForm::floats));
  a_scales = reserve(rows_at_once, parameters(SegmentCuts::most_groups(depth, cuts.a)));
  a_zero_points = reserve(rows_at_once, parameters(SegmentCuts::most_groups(depth, cuts.a)));
  // A tile register is loaded whole, past the last row.
  const Index a_rows = blocking.a == Supply::in_place ? 0 : tile_rows;
  a = reserve(a_rows + (family.unit != nullptr ? tile_height : 0),
              (written_steps * a_step_bytes(form)) + (segment_count * terms_bytes(form)) +
                  (is_byte_form(form) ? cache_line : 0));
  segments = reserve(1, segment_count * Index{sizeof(Segment)}).offset;
}

}  // namespace tilemul::cpu
