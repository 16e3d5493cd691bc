// A block is up to three phases: copy, multiply, finish.
#include "opencl/launch.hpp"

#include <cstddef>

#include "backend/tensors.hpp"
#include "opencl/kernel_call.hpp"

namespace tilemul::opencl {
namespace {

/// The cursor's pieces, cut where spans end. They are in order of tile and of K, as are their
/// slots.
struct Shares {
  Shares(const Recipe& recipe, Index k, Index span) {
    const WorkSplit& split = recipe.split;
    Index slot = recipe.first_shared_slot;
    for (int worker = 0; worker < split.workers; ++worker) {
      first_of_worker.push_back(std::ssize(list));
      for (Cursor cursor(split, worker, 0); cursor.next();) {
        const Piece& piece = cursor.piece();
        const Range depth{piece.chunks.begin * recipe.chunk_depth,
                          std::min(piece.chunks.end * recipe.chunk_depth, k)};
        if (depth.begin == 0) first_slot_of_tile.push_back(slot);
        for (Range part{0, depth.begin}; part.end < depth.end;) {
          part = depth.slice(part.end, span - (part.end % span));
          list.push_back({piece.tile, part.begin, part.end, slot++});
        }
      }
    }
    first_of_worker.push_back(std::ssize(list));
    first_slot_of_tile.push_back(slot);
  }

  std::vector<Share> list;
  std::vector<Index> first_of_worker;
  std::vector<Index> first_slot_of_tile;
};

Source source_of(const Array& array, const Supply& supply) {
  const bool is_linear = !supply.is_along_k && array.rows.shift == 0;
  Source source{array.offset,
                {},
                supply.lines,
                array.rows.outer / 2 * (is_linear ? panel_lines : 1),
                array.columns.outer / 2,
                array.buffer,
                array.type};
  std::ranges::copy(array.batch, source.batch);
  return source;
}

class Launcher {
 public:
  Launcher(const Task& task, const Arithmetic& arithmetic, const Recipe& recipe,
           std::byte* workspace, Queue& queue, Placer& placer)
      : task_(task),
        arithmetic_(arithmetic),
        recipe_(recipe),
        queue_(queue),
        placer_(placer),
        lanes_(queue.target().lanes_of(arithmetic.real_type)),
        workspace_(workspace + (-reinterpret_cast<Index>(workspace) & (workspace_alignment - 1))),
        shares_(recipe, task.k, arithmetic.span_depth) {}

  void copy(int side) {
    const TaskOperand& operand = task_.operands[side];
    const Supply& supply = recipe_.supplies[side];
    if (!supply.is_copied() && !operand.needs_line_sums) return;
    if (operand.needs_line_sums) {
      queue_.clear(workspace_ + recipe_.line_sums[side],
                   operand.distinct.count() * operand.lines * 4);
    }

    KernelCall call(queue_, placer_, "copy", arithmetic_.real_type);
    const bool reads_along_k = runs_along_k(operand.codes);
    const bool writes_along_k =
        supply.is_copied() ? supply.is_along_k || supply.interleave() >= lanes_ : reads_along_k;
    const auto turned = [&](const Array& array, bool along_k) {
      return call.use(along_k ? array : transposed(array));
    };
    const auto ordered = [&](Index lines, Index depth) {
      return reads_along_k ? std::pair(lines, depth) : std::pair(depth, lines);
    };
    CopyJob job{};
    job.batch = shape_of(operand.distinct);
    std::tie(job.rows, job.columns) = ordered(operand.lines, task_.k);
    std::tie(job.padded_rows, job.padded_columns) =
        supply.is_copied() ? ordered(supply.lines, supply.depth) : ordered(operand.lines, task_.k);
    // A CPU wants long runs, and a GPU many tasks.
    std::tie(job.task_rows, job.task_columns) =
        queue_.target().is_cpu ? std::pair<Index, Index>(32, 1024) : std::pair(lanes_, lanes_);
    if (operand.needs_line_sums) std::tie(job.task_rows, job.task_columns) = ordered(lanes_, 256);
    job.codes = turned(operand.codes, reads_along_k);
    job.zero_point = turned(operand.zero_point, reads_along_k);
    job.scale = turned(operand.scale, reads_along_k);
    job.target = supply.is_copied() ? turned(supplied(side), writes_along_k) : constant(0, false);
    job.line_sums = call.use(line_sums(side));
    job.transposes = int{reads_along_k != writes_along_k};
    job.lines_are_rows = int{reads_along_k};
    job.rounds_to_tf32 = int{operand.rounds_to_tf32};
    call.append(job);
    call.spread(operand.distinct.count() * ceil_div(job.padded_rows, job.task_rows) *
                ceil_div(job.padded_columns, job.task_columns));
  }

  void multiply() {
    KernelCall call(queue_, placer_, "multiply", arithmetic_.real_type);
    const TaskOperand& a = task_.operands[0];
    const TaskOperand& b = task_.operands[1];
    const auto group_of = [](const TaskOperand& operand) {
      return operand.group != 0 ? operand.group : INT64_MAX;
    };
    const bool scales_b = b.is_scaled() && !recipe_.supplies[1].is_copied();
    const Array none = constant(0, false);
    const Tiling tiles = tiling(call);
    call.append(MultiplyJob{
        .tiling = tiles,
        .k = task_.k,
        .workers = recipe_.split.workers,
        .span_depth = arithmetic_.span_depth,
        .chain_depth = arithmetic_.chain_depth,
        .period = b.period,
        .strips = tiles.slots - recipe_.slots + recipe_.strips,
        .a = source_of(call.use(supplied(0)), recipe_.supplies[0]),
        .b = source_of(call.use(supplied(1)), recipe_.supplies[1]),
        .b_scale = scales_b ? call.use(transposed(b.scale)) : none,
        .b_zero_point = scales_b ? call.use(transposed(b.zero_point)) : none,
        .block_scales = {call.use(transposed(a.block_scale)), call.use(transposed(b.block_scale))},
        .groups = {group_of(a), group_of(b)},
        .k_origin = task_.k_origin,
        .alpha = task_.finish.alpha,
        .bias = recipe_.is_direct ? call.use(task_.finish.bias) : none,
        .c = recipe_.is_direct ? call.use(task_.finish.c) : none});
    for (const Index first : shares_.first_of_worker) call.append(first);
    for (const Share& share : shares_.list) call.append(share);
    define_main_loop(call, scales_b);
    const Index blocks = recipe_.tile_rows / recipe_.shape.rows *
                         ceil_div(recipe_.tile_columns, recipe_.shape.columns());
    call.run_in_groups(recipe_.split.workers, queue_.target().is_cpu ? 1 : blocks,
                       arithmetic_.systolic ? queue_.target().sub_group : 0);
  }

  void finish() {
    const Index first_tile = recipe_.is_direct ? recipe_.split.whole_tiles : 0;
    if (first_tile == recipe_.split.tiles) return;
    KernelCall call(queue_, placer_, "finish", arithmetic_.real_type);
    FinishJob job = task_.finish;
    job.line_sums[0] = line_sums(0);
    job.line_sums[1] = transposed(line_sums(1));
    for_each_array(job, [&](Array& array) { array = call.use(array); });
    job.tiling = tiling(call);
    job.first_tile = first_tile;
    job.tiles = recipe_.split.tiles - first_tile;
    job.task_columns = queue_.target().is_cpu ? recipe_.tile_columns : lanes_;
    call.append(job, offsetof(FinishJob, steps) + (job.step_count * sizeof(FinishStep)));
    for (const Index slot : shares_.first_slot_of_tile) call.append(slot);
    call.spread(job.tiles * recipe_.tile_rows * ceil_div(recipe_.tile_columns, job.task_columns));
  }

 private:
  [[nodiscard]] Array in_workspace(Array array, Index offset) const {
    const Array place = placer_.bytes_at(workspace_);
    array.buffer = place.buffer;
    array.offset = place.offset + offset;
    return array;
  }

  [[nodiscard]] Array supplied(int side) const {
    const Supply& supply = recipe_.supplies[side];
    return supply.is_copied() ? in_workspace(supply.array, recipe_.copies[side]) : supply.array;
  }

  /// One i32 for each line.
  [[nodiscard]] Array line_sums(int side) const {
    const TaskOperand& operand = task_.operands[side];
    Array sums = constant(0, operand.needs_line_sums);
    if (!operand.needs_line_sums) return sums;
    sums.type = static_cast<int>(Type::i32);
    sums.bits = 32;
    sums.rows.outer = sums.bits / 4;
    std::ranges::copy(contiguous_strides(operand.distinct, operand.lines * 4), sums.batch);
    return in_workspace(sums, recipe_.line_sums[side]);
  }

  [[nodiscard]] Tiling tiling(KernelCall& call) const {
    // This many rows of tiles run side by side, and share their columns of B in the last cache.
    constexpr Index band_rows = 1024;
    const Array slots = call.use(in_workspace({}, recipe_.slots));
    return {.batch = shape_of(task_.batch),
            .m = task_.operands[0].lines,
            .n = task_.operands[1].lines,
            .tile_rows = recipe_.tile_rows,
            .tile_columns = recipe_.tile_columns,
            .band = ceil_div(band_rows, recipe_.tile_rows),
            .whole_tiles = recipe_.split.whole_tiles,
            .spans = recipe_.is_direct ? 0 : ceil_div(task_.k, arithmetic_.span_depth),
            .slots = slots.offset,
            .slots_buffer = slots.buffer};
  }

  void define_main_loop(KernelCall& call, bool scales_b) const {
    const auto& [a, b] = recipe_.supplies;
    const auto name = [](const Supply& supply) {
      return traits(type_of_array(supply.array)).names[0];
    };
    const bool is_cpu = queue_.target().is_cpu;
    call.define("ROWS", recipe_.shape.rows);
    call.define("STRIPS", recipe_.shape.strips);
    call.define("IS_EXACT", int{arithmetic_.is_exact});
    call.define("IS_CPU", int{is_cpu});
    if (!is_cpu || arithmetic_.systolic) call.define("A_TYPE", name(a));
    call.define("B_TYPE", name(b));
    call.define("B_INTERLEAVE", b.interleave());
    if (arithmetic_.systolic) {
      call.define("A_IS_COPIED", int{a.is_copied()});
      call.define("B_IS_COPIED", int{b.is_copied()});
      call.define("B_ALONG_K", int{b.is_along_k});
      if (recipe_.shape.rows > 8) call.add_option(more_registers);
    } else {
      call.define("A_ALONG_K", int{a.is_along_k});
      call.define("SUMS_BLOCKS", int{arithmetic_.sums_blocks});
      call.define("B_IS_SCALED", int{scales_b});
    }
  }

  const Task& task_;
  const Arithmetic& arithmetic_;
  const Recipe& recipe_;
  Queue& queue_;
  Placer& placer_;
  Index lanes_;
  std::byte* workspace_;
  Shares shares_;
};

}  // namespace

void launch(const Task& task, const Arithmetic& arithmetic, const Recipe& recipe,
            std::byte* workspace, Queue& queue, Placer& placer) {
  Launcher launcher(task, arithmetic, recipe, workspace, queue, placer);
  if (task.k > 0) {
    launcher.copy(0);
    launcher.copy(1);
    launcher.multiply();
  }
  launcher.finish();
}

}  // namespace tilemul::opencl
