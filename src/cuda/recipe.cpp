// Finds the kernels that can take a product, with the operands either way round, and lays out the
// workspace of the one that is chosen.
#include "cuda/recipe.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.hpp"
#include "cuda/ranking.hpp"
#include "format/summation.hpp"

namespace tilemul::cuda {
namespace {

/// The tiles of this many rows, and at least eight, run side by side, and share their columns of B
/// in L2.
constexpr Index band_rows = 1024;

/// Of its rows in memory, up to a line of the cache.
int alignment_of(const Feed& feed) {
  return 1 << std::countr_zero(static_cast<std::uint64_t>(feed.stride | 128));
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
    const Kernel* last = nullptr;
    for (const LazyKernel& kernel : gpu.kernels) {
      if (!takes(kernel, a, b)) continue;
      if (last == nullptr || last->math != kernel.math || last->reader != kernel.reader) {
        operands_.push_back({KernelOperand{a, choose_supply(problem_, a, kernel, Role::a)},
                             KernelOperand{b, choose_supply(problem_, b, kernel, Role::b)}});
        contest_.families.push_back({load_of(operands_.back()), {}});
      }
      contest_.families.back().kernels.push_back(&kernel.loaded_on(gpu));
      last = &kernel;
    }
  }

  [[nodiscard]] bool takes(const Kernel& kernel, const Operand& a, const Operand& b) const {
    // A block of a cluster would have nothing to do.
    if (request_.workers % kernel.cluster.size() != 0 ||
        (kernel.cluster.down > 1 && a.lines <= kernel.block_rows()) ||
        (kernel.cluster.across > 1 && b.lines <= kernel.block_columns()))
      return false;
    if (kernel.reader == Reader::light && !suits_light(kernel)) return false;
    if (uses_tma(kernel.reader)) {
      return kernel.math == math_for_tma(problem_, a, b, arithmetic_, request_.determinism,
                                         kernel.block_columns());
    }
    if (kernel.reader == Reader::thin) {
      return kernel.math == arithmetic_.math &&
             suits_thin_kernel(problem_, a, b, request_.determinism);
    }
    return kernel.math == arithmetic_.math &&
           (kernel.reader == Reader::narrow ? arithmetic_.allows_narrow && is_narrow(b.matrix.type)
                                            : !arithmetic_.needs_narrow);
  }

  /// It has a block for each tile and slice, and keeps no running total.
  [[nodiscard]] bool suits_light(const Kernel& kernel) const {
    const int slices = kernel.cluster.deep;
    const Schedule own = slices == 1 ? Schedule::data_parallel : Schedule::split_k;
    return request_.workers == 0 && problem_.k <= span_depth &&
           (request_.schedule == Schedule::automatic || request_.schedule == own) &&
           (slices == 1 || problem_.k >= Index{2} * slices * kernel.depth);
  }

  [[nodiscard]] Load load_of(const std::array<KernelOperand, 2>& operands) const {
    const auto& [a, b] = operands;
    const MatrixLayout c =
        a.operand.role == Role::a ? MatrixLayout(problem_.c) : problem_.c.transposed();
    Load load{.rows = a.operand.lines,
              .columns = b.operand.lines,
              .depth = problem_.k,
              .batch = problem_.batch,
              .a_bytes = a.supply.feed.bits / 8.0,
              .b_bytes = b.supply.feed.bits / 8.0,
              .c_bytes = real(size_of(c.type)),
              .a_alignment = alignment_of(a.supply.feed),
              .b_alignment = alignment_of(b.supply.feed),
              .has_contiguous_output = !runs_down_columns(c)};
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
