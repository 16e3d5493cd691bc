// One worker's loops over the blocks of a tile, for the panel kernels.
#include "cpu/panel_multiplier.hpp"

#include <algorithm>
#include <new>

#include "cpu/pack.hpp"
#include "cpu/stage.hpp"

namespace tilemul::cpu {
namespace {

/// How far ahead of a lone pass over a panel memory must be asked for its lines.
constexpr Index prefetch_distance = 1024;

std::byte* address_in(const Rows& matrix, Index row, Index column_bytes) {
  return matrix.data == nullptr ? nullptr : matrix.at(row, column_bytes).data;
}

}  // namespace

PanelMultiplier::PanelMultiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace,
                                 int worker)
    : TileWorker(plan, data, workspace, worker),
      family_(*blocking_.panel_family),
      cuts_(problem_),
      buffers_(problem_, blocking_, plan.most_rows, plan.tiling.grid.columns.largest()),
      compensates_(family_.a_form == AForm::quads_for_nibbles ||
                   (family_.a_form != AForm::floats && problem_.b_scaling().zero_point)) {}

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
  Blocks scales;
  if (problem_.summation == Summation::scaled_blocks) {
    const Argument& scale = problem_.extension.a.scale;
    scales = scale ? blocks_of(problem_, scale, item_) : ones();
    // One column for each group, which for a scale that does not vary is that scale again.
    scales.columns = 1;
  }
  const Range groups = cuts_.a == 0 ? Range{0, 1} : blocks_touched(depth, cuts_.a);
  const Narrower narrow = plan_.set.panels->narrowers[static_cast<std::size_t>(family_.a_form)];
  const Rows decoded = buffers_.decoded_a.in(scratch_);
  const Index height = runs_down_columns(problem_.a) ? decoded_rows : decoded_rows / 2;
  for (Index row = 0; row < tile_.rows.size(); row += height) {
    const Range rows = tile_.rows.slice(tile_.rows.begin + row, height);
    stage_rows(passes_, a, rows, depth, decoded);
    narrow(decoded, rows.size(), job_.segments,
           scales ? stage_elements(passes_, scales, rows, groups, buffers_.a_scales.in(scratch_))
                  : Rows{},
           job_.a.at(row, 0));
  }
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
  job_.prefetch = reinterpret_cast<std::intptr_t>(job_.b);
  job_.prefetch_panel_stride = job_.b_panel_stride;
  if (family_.expand == nullptr) return;
  const Rows expanded = buffers_.expanded.in(scratch_);
  family_.expand({const_cast<std::byte*>(job_.b), job_.b_panel_stride},
                 ceil_div(columns.size(), panel_width), job_.segments, expanded);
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
    const Blocks given = has_scale ? blocks_of(problem_, scaling.scale, item_) : ones();
    job_.b_scales =
        stage_block_rows(passes_, given, depth, columns, buffers_.b_scales.in(scratch_));
  }
  if (!(floats ? scales : compensates_)) return;
  const Blocks given =
      scaling.zero_point ? blocks_of(problem_, scaling.zero_point, item_) : zeros();
  const Rows staged =
      stage_block_rows(passes_, given, depth, columns, buffers_.b_zero_points.in(scratch_));
  if (family_.code_offset != 0) {
    const Index groups = staged.stride == 0 ? 1 : job_.segments.back().b_group + 1;
    passes_.apply(Op::add, {staged, groups, columns.size()}, {{}, real(family_.code_offset)});
  }
  job_.b_zero_points = staged;
}

void PanelMultiplier::run_kernel(PanelKernel kernel, PanelJob& job, Range rows,
                                 Index first_panel) const {
  const Index column_bytes = first_panel * panel_width * word_bytes;
  job.a.data = job_.a.at(rows.begin, 0).data;
  job.b = job_.b + (first_panel * job_.b_panel_stride);
  job.b_scales.data = address_in(job_.b_scales, 0, column_bytes);
  job.b_zero_points.data = address_in(job_.b_zero_points, 0, column_bytes);
  job.addend.data = address_in(job_.addend, rows.begin, column_bytes);
  job.out.data = address_in(job_.out, rows.begin, column_bytes);
  job.rows = rows.size();
  (kernel != nullptr ? kernel : family_.kernels[static_cast<std::size_t>(rows.size() - 1)])(job);
}

void PanelMultiplier::stream_panels(Index panels) const {
  const Index rows = tile_.rows.size();
  const Segment& last = job_.segments.back();
  const bool buffered =
      family_.buffered != nullptr && (rows > family_.height || last.depth % step_depth != 0);
  PanelJob job = job_;
  if (buffered || rows <= family_.height) {
    job.prefetch_step = blocking_.prefetch_b ? family_.b_step_bytes : 0;
    const auto run = [&](PanelKernel kernel, Index first_panel, Index tiles) {
      job.tiles = tiles;
      job.prefetch = job_.prefetch + (first_panel * job_.b_panel_stride) + prefetch_distance;
      if (tiles > 0) run_kernel(kernel, job, {0, rows}, first_panel);
    };
    const Index wide_tiles = rows == 1 && !buffered ? panels / wide_panels : 0;
    run(family_.wide, 0, wide_tiles);
    run(buffered ? family_.buffered : nullptr, wide_tiles * wide_panels,
        panels - (wide_tiles * wide_panels));
    return;
  }
  // The strips share out the fetching of the next panel.
  const Index strips = ceil_div(rows, family_.height);
  const Index share = (last.first_step + last.steps()) * family_.b_step_bytes / strips;
  job.tiles = 1;
  job.prefetch_step = blocking_.prefetch_b ? ceil_div(family_.b_step_bytes, strips) : 0;
  for (Index panel = 0; panel < panels; ++panel) {
    job.prefetch = job_.prefetch + ((panel + 1) * job_.b_panel_stride);
    for (Range strip = strip_at(0); !strip.empty(); strip = strip_at(strip.end)) {
      run_kernel(nullptr, job, strip, panel);
      job.prefetch += share;
    }
  }
}

Range PanelMultiplier::strip_at(Index row) const {
  // A last strip of one row would be slow, so it takes another from the one before.
  const Index left = tile_.rows.size() - row;
  const Index height = left == family_.height + 1 ? ceil_div(left, 2) : family_.height;
  return Range{0, tile_.rows.size()}.slice(row, height);
}

void PanelMultiplier::pass_strips(Index panels, Range finished) const {
  PanelJob job = job_;
  job.tiles = panels;
  const Index strips = ceil_div(tile_.rows.size(), family_.height);
  // The strips share out the fetching of the next block, if B is packed.
  const Index packed_step = blocking_.prefetch_b ? panel_width * traits(problem_.b.type).bits : 0;
  const Index steps = job_.segments.back().first_step + job_.segments.back().steps();
  job.prefetch += blocking_.prefetch_b ? panels * job.prefetch_panel_stride : 0;
  job.prefetch_step = ceil_div(packed_step, strips);
  const Index share = steps * packed_step / strips;
  Index written = 0;
  for (Range rows = strip_at(0); !rows.empty(); rows = strip_at(rows.end)) {
    run_kernel(nullptr, job, rows, 0);
    job.prefetch += share;
    // The epilogue wants enough rows to transpose them, while they are still in the cache.
    if (finished.empty() || (rows.end - written < decoded_rows && rows.end < tile_.rows.size()))
      continue;
    finish(job_.out.at(written, 0), {tile_.rows.begin + written, tile_.rows.begin + rows.end},
           finished);
    written = rows.end;
  }
}

}  // namespace tilemul::cpu
