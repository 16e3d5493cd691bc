// One worker's loops over the blocks of a tile, for the panel kernels.
#include "cpu/panel_multiplier.hpp"

#include <algorithm>
#include <new>

#include "cpu/pack.hpp"
#include "cpu/stage.hpp"

namespace tilemul::cpu {
namespace {

constexpr double zero = 0;
constexpr double one = 1;

/// How far ahead of a lone pass over a panel memory must be asked for its lines.
constexpr Index prefetch_distance = 2048;

Rows from_row(Rows matrix, Index row, Index column_bytes = 0) {
  return matrix.data == nullptr ? matrix : matrix.at(row, column_bytes);
}

}  // namespace

PanelMultiplier::PanelMultiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace,
                                 int worker)
    : TileWorker(plan, data, workspace, worker),
      family_(*blocking_.panel_family),
      cuts_(problem_),
      buffers_(problem_, blocking_, plan.most_rows, plan.tiling.grid.columns.largest()),
      compensates_(family_.a_form != AForm::floats &&
                   (problem_.b_scaling().zero_point || family_.code_offset != 0)) {}

void PanelMultiplier::sum(Range depth, Rows target) {
  const Rows sums =
      target.data != nullptr ? target : Rows{scratch_ + layout_.sums, layout_.sums_stride};
  // Sums that live for one block only reuse the same few lines for every block.
  const bool fleeting = target.data == nullptr && problem_.k <= blocking_.depth;
  for (Index k = depth.begin; k < depth.end; k += blocking_.depth) {
    const Range block = depth.slice(k, blocking_.depth);
    const bool finishes = target.data == nullptr && block.end == depth.end;
    cut_segments(block);
    stage_a(block);
    for (Index column = tile_.columns.begin; column < tile_.columns.end;
         column += blocking_.columns) {
      const Range columns = tile_.columns.slice(column, blocking_.columns);
      stage_b(block, columns);
      stage_parameters_of_b(block, columns);
      job_.out = fleeting ? Rows{sums.data, layout_.block_sums_stride}
                          : sums.at(0, (column - tile_.columns.begin) * word_bytes);
      job_.addend = k == depth.begin ? Rows{} : job_.out;
      const Index panels = ceil_div(columns.size(), panel_width);
      if (family_.expand != nullptr) {
        pass_strips(panels, finishes ? columns : Range{});
        continue;
      }
      stream_panels(panels);
      if (finishes) finish(job_.out, tile_.rows, columns);
    }
  }
}

void PanelMultiplier::cut_segments(Range depth) {
  const auto first_border = [&](Index size) {
    return size == 0 ? depth.end : round_down(depth.begin, size) + size;
  };
  Index a_border = first_border(cuts_.a);
  Index b_border = first_border(cuts_.b);
  Index chunk_border = first_border(cuts_.at_chunks ? chunk_depth : 0);
  std::byte* const memory = scratch_ + buffers_.segments;
  Segment segment{};
  std::size_t count = 0;
  for (Index k = depth.begin; k < depth.end; ++count) {
    const Index end = std::min({a_border, b_border, chunk_border, depth.end});
    segment.first_step = static_cast<std::int32_t>((k - depth.begin) / step_depth);
    segment.skipped = static_cast<std::int32_t>(k % step_depth);
    segment.depth = segment.skipped + static_cast<std::int32_t>(end - k);
    segment.ends_chain = end == chunk_border || end == depth.end;
    new (memory + (count * sizeof(Segment))) Segment(segment);
    if (end == chunk_border) chunk_border += chunk_depth;
    if (end == a_border) {
      a_border += cuts_.a;
      ++segment.a_group;
    }
    if (end == b_border) {
      b_border += cuts_.b;
      ++segment.b_group;
    }
    k = end;
  }
  job_.segments = {std::launder(reinterpret_cast<const Segment*>(memory)), count};
}

void PanelMultiplier::stage_a(Range depth) {
  const Operand a = operand_of(problem_, Role::a, item_);
  job_.a = buffers_.a.in(scratch_);
  if (family_.a_form == AForm::floats) {
    stage_rows(passes_, a, tile_.rows, depth, job_.a);
    return;
  }
  if (compensates_) job_.a_sums = buffers_.a_sums.in(scratch_);
  const Narrower narrow = plan_.set.panels->narrowers[static_cast<std::size_t>(family_.a_form)];
  const Rows decoded = buffers_.decoded_a.in(scratch_);
  const Index height = runs_down_columns(problem_.a) ? decoded_rows : word_bytes;
  for (Index row = 0; row < tile_.rows.size(); row += height) {
    const Range rows = tile_.rows.slice(tile_.rows.begin + row, height);
    stage_rows(passes_, a, rows, depth, decoded);
    narrow(decoded, rows.size(), job_.segments, job_.a.at(row, 0), from_row(job_.a_sums, row));
  }
  if (problem_.summation != Summation::scaled_blocks) return;
  // One column for each group, which for a scale that does not vary is that scale again.
  const Argument& scale = problem_.extension.a.scale;
  Blocks scales = scale ? blocks_of(problem_, scale, item_) : blocks_of(&one);
  scales.columns = 1;
  job_.a_scales = stage_elements(passes_, scales, tile_.rows,
                                 cuts_.a == 0 ? Range{0, 1} : blocks_touched(depth, cuts_.a),
                                 buffers_.a_scales.in(scratch_));
}

void PanelMultiplier::stage_b(Range depth, Range columns) {
  if (problem_.b.layout == Layout::column_panels) {
    job_.b = item_.b + problem_.b.offset(depth.begin, columns.begin);
    job_.b_panel_stride = problem_.b.column_stride;
  } else {
    const Rows words = buffers_.words.in(scratch_);
    pack_words(item_.b, problem_.b, depth, columns, words.data, words.stride);
    job_.b = words.data;
    job_.b_panel_stride = words.stride;
  }
  if (family_.expand == nullptr) return;
  const Rows expanded = buffers_.expanded.in(scratch_);
  family_.expand(job_.b, job_.b_panel_stride, ceil_div(columns.size(), panel_width),
                 ceil_div(depth.size(), step_depth), expanded.data, expanded.stride);
  job_.b = expanded.data;
  job_.b_panel_stride = expanded.stride;
}

void PanelMultiplier::stage_parameters_of_b(Range depth, Range columns) {
  const Scaling& scaling = problem_.b_scaling();
  const bool floats = family_.a_form == AForm::floats;
  const bool has_scale = scaling.scale && problem_.scales_early(scaling);
  const bool scales =
      floats ? has_scale || scaling.zero_point : problem_.summation == Summation::scaled_blocks;
  if (scales) {
    const Blocks given = has_scale ? blocks_of(problem_, scaling.scale, item_) : blocks_of(&one);
    job_.b_scales =
        stage_block_rows(passes_, given, depth, columns, buffers_.b_scales.in(scratch_));
  }
  if (!(floats ? scales : compensates_)) return;
  const Blocks given =
      scaling.zero_point ? blocks_of(problem_, scaling.zero_point, item_) : blocks_of(&zero);
  const Rows staged =
      stage_block_rows(passes_, given, depth, columns, buffers_.b_zero_points.in(scratch_));
  if (family_.code_offset != 0) {
    const Index groups = staged.stride == 0 ? 1 : job_.segments.back().b_group + 1;
    passes_.apply(Op::add, {staged, groups, columns.size()}, {{}, real(family_.code_offset)});
  }
  job_.b_zero_points = staged;
}

void PanelMultiplier::run_kernel(PanelKernel kernel, PanelJob job, Range rows) const {
  for (Rows* matrix : {&job.a, &job.a_scales, &job.a_sums, &job.addend, &job.out}) {
    *matrix = from_row(*matrix, rows.begin);
  }
  (kernel != nullptr ? kernel : family_.kernels[static_cast<std::size_t>(rows.size() - 1)])(job);
}

void PanelMultiplier::stream_panels(Index panels) const {
  const Index rows = tile_.rows.size();
  const Index strips = ceil_div(rows, family_.height);
  const Index panel_bytes =
      (job_.segments.back().first_step + job_.segments.back().steps()) * family_.b_step_bytes;
  PanelJob job = job_;
  job.prefetch_step = blocking_.prefetch_b ? ceil_div(family_.b_step_bytes, strips) : 0;
  for (Index panel = 0; panel < panels;) {
    const Index width =
        rows == 1 && panels - panel >= wide_panels && 1 ? wide_panels : 1;
    job.tiles = strips == 1 ? (panels - panel) / width : 1;
    for (Index strip = 0; strip < strips; ++strip) {
      // Several passes share out the fetching of the next panel.
      job.prefetch_ahead =
          strips == 1 ? prefetch_distance : job.b_panel_stride + (strip * panel_bytes / strips);
      run_kernel(width == 1 ? nullptr : family_.wide, job, even_share(rows, strips, strip));
    }
    const Index done = job.tiles * width;
    panel += done;
    if (panel == panels) return;
    job.b += done * job.b_panel_stride;
    for (Rows* matrix : {&job.b_scales, &job.b_zero_points, &job.addend, &job.out}) {
      *matrix = from_row(*matrix, 0, done * panel_width * word_bytes);
    }
  }
}

void PanelMultiplier::pass_strips(Index panels, Range finished) const {
  PanelJob job = job_;
  job.tiles = panels;
  const Index strips = ceil_div(tile_.rows.size(), family_.height);
  Index written = 0;
  for (Index strip = 0; strip < strips; ++strip) {
    const Range rows = even_share(tile_.rows.size(), strips, strip);
    run_kernel(nullptr, job, rows);
    // The epilogue wants enough rows to transpose them, while they are still in the cache.
    if (finished.empty() || (rows.end - written < 2 * family_.height && strip + 1 < strips))
      continue;
    finish(job.out.at(written, 0), {tile_.rows.begin + written, tile_.rows.begin + rows.end},
           finished);
    written = rows.end;
  }
}

}  // namespace tilemul::cpu
