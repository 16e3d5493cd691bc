// Ranks every shape and size of tile, with the operands either way round, each copied or in place,
// and with each way of sharing the last wave.
#include "opencl/recipe.hpp"

#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "opencl/cost.hpp"
#include "schedule/last_wave.hpp"

namespace tilemul::opencl {
namespace {

std::vector<Shape> shapes_for(const DeviceTraits& target, const Arithmetic& arithmetic) {
  if (arithmetic.systolic) return {{32, 2, target.sub_group}, {8, 2, target.sub_group}};
  const int lanes = target.lanes_of(arithmetic.real_type);
  if (!target.is_cpu) return {{arithmetic.real_type == Type::f64 ? 4 : 8, 2, lanes}, {1, 2, lanes}};
  // Only AVX-512 has vectors this wide, and it has 32 of them.
  if (target.lanes == 16) return {{8, 3, lanes}, {4, 4, lanes}, {lanes, 1, lanes}, {1, 8, lanes}};
  return {{4, 3, lanes}, {std::min(lanes, 8), 1, lanes}, {1, 8, lanes}};
}

/// Equal tiles of whole units, as few as are no larger than `most`.
Index even_side(Index size, Index most, Index unit) {
  return round_up(ceil_div(size, ceil_div(size, most)), unit);
}

class Search {
 public:
  Search(const Task& task, const Arithmetic& arithmetic, const DeviceRequest& request,
         const DeviceTraits& target, const Placer& placer)
      : task_(task), arithmetic_(arithmetic), request_(request), target_(target), placer_(placer) {
    recipe_.chunk_depth =
        request.determinism == Determinism::repeatable ? chunk_depth : arithmetic.span_depth;
  }

  void consider(bool exchanges, Shape shape) {
    recipe_.exchanges_operands = exchanges;
    recipe_.shape = shape;
    recipe_.is_direct = task_.may_be_direct[exchanges ? 1 : 0];
    const std::vector<Supply> rights = supplies(1);
    for (const Supply& left : supplies(0)) {
      for (const Supply& right : rights) {
        recipe_.supplies = {left, right};
        consider_tiles();
      }
    }
  }

  [[nodiscard]] const Recipe& best() const { return best_; }

 private:
  [[nodiscard]] const TaskOperand& operand(int side) const {
    return task_.operands[recipe_.exchanges_operands ? 1 - side : side];
  }

  [[nodiscard]] std::vector<Supply> supplies(int side) const {
    if (task_.k == 0) return {Supply{constant(0, false), 0, 0, 0, false}};
    const Consumer consumer{target_, arithmetic_, recipe_.shape, side == 0, task_.k};
    std::vector<Supply> found{supply_by_copy(operand(side), consumer)};
    if (const auto in_place = supply_in_place(operand(side), consumer, placer_))
      found.push_back(*in_place);
    return found;
  }

  void consider_tiles() {
    const Index m = operand(0).lines;
    const Index n = operand(1).lines;
    const Shape& shape = recipe_.shape;
    // On a CPU, a chain's columns of B and the tile's sums share L2. On a GPU, a tile fills a
    // group.
    Index rows = target_.is_cpu ? 256 : std::min(128, 16 * shape.rows);
    Index columns = target_.is_cpu ? 1536 / size_of(arithmetic_.real_type) : 128;
    if (!target_.is_cpu && m <= shape.rows) columns = 512;
    for (int halvings = 0; halvings < 5; ++halvings, rows = ceil_div(rows, 2), columns /= 2) {
      const Index tile_rows = even_side(m, rows, shape.rows);
      const Index tile_columns =
          even_side(n, columns, n <= columns ? shape.width : shape.columns());
      if (halvings > 0 && tile_rows == recipe_.tile_rows && tile_columns == recipe_.tile_columns)
        continue;
      recipe_.tile_rows = tile_rows;
      recipe_.tile_columns = tile_columns;
      consider_splits(task_.batch.count() * ceil_div(m, tile_rows) * ceil_div(n, tile_columns));
    }
  }

  void consider_splits(Index tiles) {
    const int workers =
        request_.workers != 0 ? request_.workers : std::min(resident_groups(target_), max_threads);
    const WorkSplit whole =
        data_parallel(tiles, std::max<Index>(ceil_div(task_.k, recipe_.chunk_depth), 1), workers,
                      arithmetic_.span_depth / recipe_.chunk_depth, false);
    for_each_sharing(request_.schedule, whole, false,
                     [&](Schedule /*way*/, const WorkSplit& split) { rank(split); });
    rank(whole);
  }

  void rank(WorkSplit split) {
    split = without_idle_workers(split);
    recipe_.split = split;
    lay_out_workspace();
    const bool is_forced =
        request_.schedule == Schedule::split_k || request_.schedule == Schedule::stream_k;
    // First of all it must fit, and then be the schedule that was asked for.
    const Rank own{std::max(recipe_.workspace_bytes, target_.buffer_budget),
                   is_forced && split.sharers == 0,
                   cycles_of({target_,
                              arithmetic_,
                              recipe_,
                              {&operand(0), &operand(1)},
                              task_.batch.count(),
                              task_.k})};
    if (own >= least_) return;
    least_ = own;
    best_ = recipe_;
  }

  void lay_out_workspace() {
    Index end = 0;
    const auto place = [&](Index bytes) {
      return std::exchange(end, round_up(end + bytes, workspace_alignment));
    };
    const Index real_bytes = size_of(arithmetic_.real_type);
    for (int side = 0; side < 2; ++side) {
      const TaskOperand& own = operand(side);
      recipe_.copies[side] = place(recipe_.supplies[side].copy_bytes);
      recipe_.line_sums[side] =
          place(own.needs_line_sums ? own.distinct.count() * own.lines * 4 : 0);
    }
    const WorkSplit& split = recipe_.split;
    recipe_.strips =
        place(target_.is_cpu ? Index{split.workers} * panel_lines * strip_pitch * real_bytes : 0);
    const Index spans = ceil_div(task_.k, arithmetic_.span_depth);
    const Index running =
        task_.k > arithmetic_.chain_depth && split.whole_tiles > 0 ? split.workers : 0;
    recipe_.first_shared_slot = recipe_.is_direct ? running : split.whole_tiles * spans;
    // A share ends where a sharer's range, a tile or a span does.
    const Index shared = split.sharers == 0 ? 0 : split.sharers + (split.shared_tiles() * spans);
    recipe_.slots = place((recipe_.first_shared_slot + shared) * recipe_.tile_rows *
                          recipe_.tile_columns * real_bytes);
    recipe_.workspace_bytes = end + workspace_alignment;
  }

  using Rank = std::tuple<Index, bool, double>;

  const Task& task_;
  const Arithmetic& arithmetic_;
  const DeviceRequest& request_;
  const DeviceTraits& target_;
  const Placer& placer_;
  Recipe recipe_{};
  Recipe best_{};
  Rank least_{std::numeric_limits<Index>::max(), true, 0};
};

}  // namespace

Recipe choose_recipe(const Task& task, const Arithmetic& arithmetic, const DeviceRequest& request,
                     const DeviceTraits& target, const Placer& placer) {
  Search search(task, arithmetic, request, target, placer);
  for (const bool exchanges : {false, true}) {
    for (const Shape shape : shapes_for(target, arithmetic)) search.consider(exchanges, shape);
  }
  return search.best();
}

std::string summary_of(const Recipe& recipe, const Arithmetic& arithmetic) {
  const auto name = [](Type type) { return traits(type).names[0]; };
  std::string line =
      text("opencl ", arithmetic.systolic ? "dpas " : "vector ",
           name(arithmetic.systolic ? (*arithmetic.systolic)[0] : arithmetic.real_type), " ",
           recipe.shape.rows, "x", recipe.shape.columns(),
           recipe.exchanges_operands ? ", operands exchanged" : "");
  for (int role = 0; role < 2; ++role) {
    const Supply& supply = recipe.supplies[recipe.exchanges_operands ? 1 - role : role];
    line += text(
        role == 0 ? ", a " : ", b ",
        supply.is_copied() ? text("copied as ", name(type_of_array(supply.array))) : "in place");
  }
  const WorkSplit& split = recipe.split;
  line += text("; ", split.tiles, " tiles of ", recipe.tile_rows, "x", recipe.tile_columns);
  if (split.sharers > 0)
    line += text(" (", split.shared_tiles(), " shared by ", split.sharers, ")");
  return text(line, " on ", split.workers, " work-groups",
              recipe.is_direct ? ", stored directly" : "");
}

}  // namespace tilemul::opencl
