// Finds the kernels that can take a product, with the operands either way round, and lays out the
// workspace of the one that is chosen.
#include "cuda/recipe.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "base/text.hpp"
#include "cuda/output.hpp"
#include "cuda/ranking.hpp"
#include "format/summation.hpp"

namespace tilemul::cuda {
namespace {

/// The tiles of this many rows, and at least eight, run side by side, and share their columns of B
/// in L2.
constexpr Index band_rows = 1024;

/// Of rows in memory, up to a line of the cache.
int alignment_of(Index stride) {
  return 1 << std::countr_zero(static_cast<std::uint64_t>(stride | 128));
}

void lay_out_workspace(Recipe& recipe, const Problem& problem, const DeviceRequest& request) {
  Index end = 0;
  const auto place = [&](Index count, Index bytes) {
    if (real(count) * real(bytes) > 0x1p56) {
      fail("an operand would take ", real(count) * real(bytes),
           " bytes once it is staged; multiply it in parts");
    }
    return std::exchange(end, round_up(end + (count * bytes), workspace_alignment));
  };
  place(1, request.activations ? request.activations->bytes : 0);
  for (std::size_t index = 0; index < 2; ++index) {
    KernelOperand& own = recipe.operands[index];
    const Index lines = own.operand.distinct.count() * own.operand.lines;
    if (own.supply.is_staged) own.staged = place(lines, own.supply.feed.stride);
    if (recipe.kernel->math == Math::bytes && problem.k > 0 &&
        recipe.operands[1 - index].operand.scaling->zero_point)
      own.line_sums = place(lines, sizeof(Index));
  }
  const WorkSplit& split = recipe.split;
  recipe.slots = slots_for(split);
  recipe.partials = place(split.sharers * recipe.slots, slot_bytes(*recipe.kernel));
  // Integers' totals have twice the bits of their sums.
  recipe.totals = place(problem.k > span_depth ? split.workers : 0,
                        slot_bytes(*recipe.kernel) * (recipe.kernel->math == Math::bytes ? 2 : 1));
  recipe.workspace_bytes = end == 0 ? 0 : end + workspace_alignment;
}

class Candidates {
 public:
  Candidates(const Problem& problem, const DeviceRequest& request, const Gpu& gpu,
             std::array<bool, 2> aligned)
      : problem_(problem),
        request_(request),
        contest_{{},
                 gpu.device,
                 request.workers,
                 request.schedule,
                 request.determinism == Determinism::invariant ? span_depth : chunk_depth} {
    const Operands operands{Operand(problem, Role::a, aligned[0]),
                            Operand(problem, Role::b, aligned[1])};
    arithmetic_ = choose_arithmetic(problem, operands, request.determinism);
    add_families(gpu, operands[0], operands[1]);
    add_families(gpu, operands[1], operands[0]);
    if (operands_.empty()) fail("the CUDA back end has no kernel for these types; use the cpu");
  }

  [[nodiscard]] const Contest& contest() const { return contest_; }

  [[nodiscard]] Recipe recipe_for(const Choice& choice) const {
    const Kernel& kernel = *choice.kernel;
    const Load& load = contest_.families[choice.family].load;
    const auto cut = [](Index size, Index side) {
      return AxisCut{size, side, ceil_div(size, side)};
    };
    const TileGrid grid{load.batch, cut(load.rows, kernel.rows), cut(load.columns, kernel.columns),
                        std::max<Index>(band_rows / kernel.rows, 8)};
    Recipe recipe{choice.kernel, operands_[choice.family], arithmetic_.period, grid, load,
                  choice.split,  contest_.chunk_depth};
    lay_out_workspace(recipe, problem_, request_);
    return recipe;
  }

 private:
  void add_families(const Gpu& gpu, const Operand& a, const Operand& b) {
    for (const Kind kind : gpu.kernels | std::views::keys) {
      if (!takes(kind, a, b)) continue;
      const auto& operands = operands_.emplace_back(
          std::array{KernelOperand{a, choose_supply(problem_, a, kind, Role::a)},
                     KernelOperand{b, choose_supply(problem_, b, kind, Role::b)}});
      const bool has_block_scales = a.scaling->scale_varies || b.scaling->scale_varies;
      contest_.families.push_back({kind, load_of(kind, operands), widest_for(kind, a, b),
                                   operands[1].supply.feed.unit == 0 && !has_block_scales});
    }
  }

  /// The columns of the widest Hopper block of this kind that may take the product, or zero.
  [[nodiscard]] int widest_for(Kind kind, const Operand& a, const Operand& b) const {
    for (const int columns : {widest_block, widest_scaled, box_lines}) {
      if (kind.math == math_for_tma(problem_, a, b, arithmetic_, request_.determinism, columns))
        return columns;
    }
    return 0;
  }

  [[nodiscard]] bool takes(Kind kind, const Operand& a, const Operand& b) const {
    // A light kernel has as many blocks as it needs, and keeps no running total.
    if (kind.reader == Reader::light && (request_.workers != 0 || problem_.k > span_depth))
      return false;
    if (uses_tma(kind.reader)) return widest_for(kind, a, b) > 0;
    if (kind.math != arithmetic_.math) return false;
    if (kind.reader == Reader::thin) return suits_thin_kernel(problem_, a, b, request_.determinism);
    return kind.reader == Reader::narrow ? arithmetic_.allows_narrow && is_narrow(b.matrix.type)
                                         : !arithmetic_.needs_narrow;
  }

  [[nodiscard]] Outlet outlet_of(Kind kind, const Operand& a, const Operand& b) const {
    if (uses_tma(kind.reader)) {
      const RegisterEpilogue quick = register_epilogue_for(problem_, a, b, kind.math);
      if (quick.is_used) return quick.is_turned ? Outlet::turned : Outlet::registers;
    }
    const MatrixLayout c = a.role == Role::a ? MatrixLayout(problem_.c) : problem_.c.transposed();
    return runs_down_columns(c) ? Outlet::across : Outlet::along;
  }

  [[nodiscard]] Load load_of(Kind kind, const std::array<KernelOperand, 2>& operands) const {
    const auto& [a, b] = operands;
    Load load{
        .rows = a.operand.lines,
        .columns = b.operand.lines,
        .depth = problem_.k,
        .batch = problem_.batch,
        .a_bytes = a.supply.feed.bits / 8.0,
        .b_bytes = b.supply.feed.bits / 8.0,
        .c_bytes = real(size_of(problem_.c.type)),
        .a_alignment = alignment_of(a.supply.feed.stride),
        .b_alignment = alignment_of(b.supply.feed.stride),
        .c_alignment = alignment_of(std::max(problem_.c.row_stride, problem_.c.column_stride)),
        .outlet = outlet_of(kind, a.operand, b.operand)};
    for (const KernelOperand& given : operands) {
      if (!given.supply.is_staged) continue;
      ++load.staged_operands;
      load.staged_elements +=
          real(given.operand.distinct.count()) * real(given.operand.lines) * real(problem_.k);
    }
    return load;
  }

  const Problem& problem_;
  const DeviceRequest& request_;
  Arithmetic arithmetic_{};
  Contest contest_;
  /// Those of each family.
  std::vector<std::array<KernelOperand, 2>> operands_;
};

}  // namespace

Recipe choose_recipe(const Problem& problem, const DeviceRequest& request, const Gpu& gpu,
                     std::array<bool, 2> aligned) {
  const Candidates candidates(problem, request, gpu, aligned);
  return candidates.recipe_for(best_choice(candidates.contest(), gpu));
}

std::vector<Recipe> all_recipes(const Problem& problem, const DeviceRequest& request,
                                const Gpu& gpu) {
  const Candidates candidates(problem, request, gpu, {true, true});
  std::vector<Recipe> all;
  for (const Choice& choice : all_choices(candidates.contest(), gpu))
    all.push_back(candidates.recipe_for(choice));
  return all;
}

std::string Recipe::summary() const {
  constexpr std::array<std::string_view, 7> maths{"f16", "bf16", "tf32", "f32", "f64", "i8", "fp8"};
  constexpr std::array<std::string_view, 5> readers{" ", " narrow ", " hopper ", " thin ",
                                                    " hopper light "};
  std::string line = text("cuda ", maths[static_cast<std::size_t>(kernel->math)],
                          readers[static_cast<std::size_t>(kernel->reader)], kernel->block_rows(),
                          "x", kernel->block_columns(), is_swapped() ? ", operands exchanged" : "");
  for (const KernelOperand& own : operands) {
    line += text(own.operand.role == Role::a ? ", a " : ", b ",
                 own.supply.is_staged ? text("staged as ", traits(own.supply.feed.type).names[0])
                                      : "in place");
  }
  line += text("; ", split.tiles, " tiles");
  if (split.sharers > 0)
    line += text(" (", split.shared_tiles(), " shared by ", split.sharers, ")");
  line += text(" on ", split.workers);
  const Cluster& cluster = kernel->cluster;
  if (cluster.size() > 1) line += text(" clusters of ", cluster.down, "x", cluster.across);
  if (cluster.deep > 1) line += text("x", cluster.deep);
  return line + " blocks";
}

}  // namespace tilemul::cuda
