// One worker's loops over the blocks of a tile, for the panel kernels.
#include "cpu/run/panel_multiplier.hpp"

#include <algorithm>

#include "cpu/finish/epilogue.hpp"

namespace tilemul::cpu {
namespace {

/// How far ahead of a lone pass over a panel memory must be asked for its lines.
constexpr Index prefetch_distance = 1024;
/// Whole strips and whole vectors, for the epilogue to transpose while they are in the cache.
constexpr Index finished_rows = 48;

std::byte* address_in(const Rows& matrix, Index row, Index column_bytes) {
  return matrix.data == nullptr ? nullptr : matrix.at(row, column_bytes).data;
}

}  // namespace

PanelMultiplier::PanelMultiplier(const TiledPlan& plan, const Pointers& data, std::byte* workspace,
                                 int worker)
    : TileWorker(plan, data, workspace, worker),
      family_(*blocking_.panel_family),
      staging_(problem_, passes_, blocking_,
               {problem_, blocking_, plan.most_rows, plan.tiling.grid.columns.largest()}, scratch_,
               job_),
      sums_are_output_(sums_are_output(problem_)) {}

void PanelMultiplier::sum(Range depth, Rows target) {
  const Rows sums =
      target.data != nullptr ? target : Rows{scratch_ + layout_.sums, layout_.sums_stride};
  // Sums that live for one block only reuse the same few lines for every block.
  const bool fleeting = target.data == nullptr && problem_.k <= blocking_.depth;
  for (Index k = depth.begin; k < depth.end; k += blocking_.depth) {
    const Range block = depth.slice(k, blocking_.depth);
    const bool finishes = target.data == nullptr && block.end == depth.end;
    staging_.start_block(item_, tile_.rows, block);
    for (Index column = tile_.columns.begin; column < tile_.columns.end;
         column += blocking_.columns) {
      const Range columns = tile_.columns.slice(column, blocking_.columns);
      staging_.stage_columns(item_, block, columns);
      job_.out = fleeting ? Rows{sums.data, layout_.block_sums_stride}
                          : sums.at(0, (column - tile_.columns.begin) * word_bytes);
      job_.addend = k == depth.begin ? Rows{} : job_.out;
      const Index panels = ceil_div(columns.size(), panel_width);
      direct_panels_ = finishes ? whole_panels(block, columns) : 0;
      if (direct_panels_ > 0) {
        direct_ = {item_.c + problem_.c.offset(tile_.rows.begin, column), problem_.c.row_stride};
      }
      const Range rest =
          finishes ? Range{column + (direct_panels_ * panel_width), columns.end} : Range{};
      if (blocking_.streams_panels) {
        stream_panels(panels);
        finish_rest({0, tile_.rows.size()}, rest);
      } else {
        pass_strips(panels, rest);
      }
    }
  }
}

Index PanelMultiplier::whole_panels(Range depth, Range columns) const {
  if (!sums_are_output_) return 0;
  const Index whole = columns.size() / panel_width;
  // With enough k, a ragged panel's kernel gains more from its neighbours than copying them costs.
  const bool shares = columns.size() % panel_width != 0 && depth.size() >= 64;
  return shares ? round_down(whole, family_.wide_panels) : whole;
}

void PanelMultiplier::finish_rest(Range rows, Range columns) const {
  if (columns.empty()) return;
  finish(job_.out.at(rows.begin, direct_panels_ * panel_width * word_bytes),
         {tile_.rows.begin + rows.begin, tile_.rows.begin + rows.end}, columns);
}

void PanelMultiplier::run_kernels(PanelJob& job, Range rows, Range panels) const {
  const Index border = std::clamp(direct_panels_, panels.begin, panels.end);
  if (border > panels.begin) run_kernels_into(job, rows, {panels.begin, border}, direct_);
  if (border < panels.end) run_kernels_into(job, rows, {border, panels.end}, job_.out);
}

void PanelMultiplier::run_kernels_into(PanelJob& job, Range rows, Range panels, Rows out) const {
  const std::intptr_t prefetch = job.prefetch;
  const auto run = [&](PanelKernel kernel, Index first_panel, Index tiles) {
    const Index column_bytes = first_panel * panel_width * word_bytes;
    job.tiles = tiles;
    job.b = job_.b + (first_panel * job_.b_panel_stride);
    job.b_scales.data = address_in(job_.b_scales, 0, column_bytes);
    job.b_zero_points.data = address_in(job_.b_zero_points, 0, column_bytes);
    job.addend.data = address_in(job_.addend, rows.begin, column_bytes);
    job.out = out.at(rows.begin, column_bytes);
    job.prefetch = prefetch + (first_panel * job.prefetch_panel_stride);
    kernel(job);
  };
  job.a.data = job_.a.at(rows.begin, 0).data;
  job.rows = rows.size();
  if (takes_any_rows(job.rows)) {
    run(family_.any_rows, panels.begin, panels.size());
  } else {
    const auto height = static_cast<std::size_t>(job.rows - 1);
    const Index wide = family_.wide[height] != nullptr ? panels.size() / family_.wide_panels : 0;
    const Index rest = panels.begin + (wide * family_.wide_panels);
    if (wide > 0) run(family_.wide[height], panels.begin, wide);
    const Index left = panels.end - rest;
    const PanelKernel joint = left == 2 || left == 3
                                  ? family_.between[static_cast<std::size_t>(left - 2)][height]
                                  : nullptr;
    if (joint != nullptr) {
      run(joint, rest, 1);
    } else if (left > 0) {
      run(family_.kernels[height], rest, left);
    }
  }
  job.prefetch = prefetch;
}

bool PanelMultiplier::takes_any_rows(Index rows) const {
  return family_.any_rows != nullptr && (family_.kernels[0] == nullptr || rows > family_.height ||
                                         job_.segments.back().depth % step_depth != 0);
}

void PanelMultiplier::stream_panels(Index panels) const {
  const Index rows = tile_.rows.size();
  const Segment& last = job_.segments.back();
  PanelJob job = job_;
  if (rows <= family_.height || takes_any_rows(rows)) {
    job.prefetch_step = blocking_.prefetch_b ? family_.b_step_bytes : 0;
    job.prefetch += prefetch_distance;
    run_kernels(job, {0, rows}, {0, panels});
    return;
  }
  // The strips share out the fetching of the next panels.
  const Index strips = ceil_div(rows, family_.height);
  const Index share = (last.first_step + last.steps()) * family_.b_step_bytes / strips;
  const Index width = family_.full_panels();
  job.prefetch_step = blocking_.prefetch_b ? ceil_div(family_.b_step_bytes, strips) : 0;
  for (Index panel = 0; panel < panels; panel += width) {
    job.prefetch = job_.prefetch + (width * job_.prefetch_panel_stride);
    for (Range strip = strip_at(0); !strip.empty(); strip = strip_at(strip.end)) {
      run_kernels(job, strip, Range{0, panels}.slice(panel, width));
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
  const Index strips = ceil_div(tile_.rows.size(), family_.height);
  // The strips share out the fetching of the next block, if B is packed.
  const Index packed_step = blocking_.prefetch_b ? panel_width * traits(problem_.b.type).bits : 0;
  const Index steps = job_.segments.back().first_step + job_.segments.back().steps();
  job.prefetch += blocking_.prefetch_b ? panels * job.prefetch_panel_stride : 0;
  job.prefetch_step = ceil_div(packed_step, strips);
  const Index share = steps * packed_step / strips;
  Index written = 0;
  for (Range rows = strip_at(0); !rows.empty(); rows = strip_at(rows.end)) {
    run_kernels(job, rows, {0, panels});
    job.prefetch += share;
    if (rows.end - written < finished_rows && rows.end < tile_.rows.size()) continue;
    finish_rest({written, rows.end}, finished);
    written = rows.end;
  }
}

}  // namespace tilemul::cpu
