// Planning and running a product in one pass.
#include "cpu/plan/single_pass.hpp"

#include <cstdlib>
#include <optional>

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/panel_blocking.hpp"
#include "cpu/runtime/phase.hpp"
#include "cpu/runtime/scratch.hpp"
#include "cpu/stage/dequantize.hpp"
#include "format/summation.hpp"

namespace tilemul::cpu {
namespace {

/// Rows and columns past this never fit the cache, and checking first keeps products in range.
constexpr Index largest_extent = 65536;
/// What planning with tiles costs.
constexpr Index planning_cycles = 4000;
/// A job this long pays for tiles that idle workers can steal...
constexpr double long_job = 1e6;
/// ...unless its products are so small that finding each tile would cost as much as computing it.
constexpr double tiny_product = 8000;
/// With fewer rows than this per worker, workers would spend their time staging the same B.
constexpr Index rows_per_staging = 48;
/// Whole register tiles, and whole vectors for a transposition.
constexpr Index strip_unit = 48;

/// Up to this K, f32 sums any integers exactly, and the panel kernels would spend longer on setting
/// up than on multiplying.
constexpr Index shallow_integers = 24;

bool suits_float_kernels(const Problem& problem, const KernelSet& set, const Request& request) {
  if (problem.summation == Summation::floats)
    return problem.k <= chunk_depth && !takes_bf16_dots(problem, set, request.determinism);
  if (problem.summation != Summation::exact || problem.k > shallow_integers) return false;
  // A dot instruction makes up for its setting up on all but a tiny output.
  if (set.panels->find(Type::i8, AForm::quads_for_bytes, true) != nullptr)
    return problem.m * problem.n <= 2048;
  // A few rows do not pay for decoding a wide B.
  return problem.m >= max_tile_rows || problem.n <= 256;
}

/// Takes the sums of a block on to C.
void finish_sums(const Passes& passes, const Problem& problem, const Pointers& item, Rows sums,
                 Range rows) {
  if (problem.summation == Summation::exact) {
    const bool is_all = sums_are_output(problem);
    const Rows whole = is_all ? Rows{item.c, problem.c.row_stride}.at(rows.begin, 0) : sums;
    passes.encoders[static_cast<std::size_t>(Encoding::i32)]({sums, rows.size(), problem.n},
                                                             whole.data, whole.stride, word_bytes);
    if (is_all) return;
  }
  finish_block(passes, problem, item, {sums, type_of_sums(problem)}, rows, {0, problem.n});
}

}  // namespace

bool SinglePass::plan(const Problem& problem, const KernelSet& set, const Request& request) {
  const Index m = problem.m;
  const Index n = problem.n;
  const Index k = problem.k;
  // A tall matrix times a few columns is faster with the operands exchanged.
  const bool narrow = 2 * n <= set.lanes && m * (k + set.lanes) > planning_cycles;
  if (m > largest_extent || n > largest_extent || narrow) return false;
  if (!suits_float_kernels(problem, set, request)) return false;
  const Index element = set.element();
  const Index l2 = request.caches.l2;
  if (m * k * element > l2 / 2 || m * n * element > l2) return false;

  stores_directly_ = stores_directly(problem);
  walk_in_place(problem, walk_);
  b_columns_ = columns_in_place(problem.b);
  if (!choose_family(problem, set, request) || !choose_workers(problem, set, request)) {
    return false;
  }

  scratch_bytes_ = 0;
  if (stages_b_) {
    walk_.b_depth_stride = padded_stride(n * element);
    b_columns_ = {element, 0, panel_width * element};
    walk_.b_column_stride = b_columns_.column_stride;
    walk_.b_panel_stride = b_columns_.panel_stride;
    walk_.b_padded = true;
    scratch_bytes_ = k * walk_.b_depth_stride;
  }
  // Buffers hold a strip of rows at a time, so that they stay in the nearest cache.
  const Index row_bytes = (stages_a_ ? padded_stride(k * element) : 0) +
                          (stores_directly_ ? 0 : padded_stride(n * element));
  strip_rows_ = m * row_bytes <= request.caches.l1
                    ? m
                    : std::min(m, round_up((request.caches.l1 / 4 / row_bytes) + 1, strip_unit));
  a_offset_ = scratch_bytes_;
  if (stages_a_) {
    walk_.a_row_stride = padded_stride(k * element);
    walk_.a_depth_stride = element;
    scratch_bytes_ += strip_rows_ * walk_.a_row_stride;
  }
  sums_offset_ = scratch_bytes_;
  if (!stores_directly_) {
    walk_.out_stride = padded_stride(n * element);
    scratch_bytes_ += strip_rows_ * walk_.out_stride;
  }
  kernels_only_ =
      family_ == set.plain && scratch_bytes_ == 0 && workers_ == 1 && problem.batch == 1;
  cover_.plan(*family_, set.lanes, vectors_, strip_rows_, n, b_columns_);
  return true;
}

[[gnu::always_inline]] inline bool SinglePass::choose_family(const Problem& problem,
                                                             const KernelSet& set,
                                                             const Request& request) {
  const Tensor& b = problem.b;
  const bool in_panels = is_in_panels(b);
  const Index budget = 2 * request.caches.l1;
  stages_a_ = !is_readable(problem, Role::a);
  stages_b_ = false;
  family_ = stores_directly_ && has_epilogue_steps(problem) ? set.families.data() : set.plain;
  const bool readable = problem.k == 0 || (is_readable(problem, Role::b) && b.rows_contiguous());
  if (readable && problem.k * std::abs(b.row_stride) <= budget) {
    vectors_ = vectors_for(*family_, set, problem.m, false);
    return true;
  }
  if (problem.k * problem.n * set.element() > budget) return false;

  // With one pass over B, decoding it in the kernel beats a trip through a buffer.
  const Family* direct = family_in_place(problem, set);
  if (direct != nullptr && direct->access == Access::columns && problem.m <= 2 &&
      request.determinism == Determinism::repeatable && problem.k >= 4 * set.lanes &&
      problem.n <= 4) {
    // A single chain of FMAs would leave so few dot products waiting.
    if (const Family* dots = set.find(Access::dot, direct->encoding)) direct = dots;
  }
  if (direct != nullptr) {
    vectors_ = vectors_for(*direct, set, problem.m, in_panels);
    const Index height = direct->height(vectors_);
    if (problem.m <= height || (in_panels && height > 0 && direct == set.families.data())) {
      if (direct != set.families.data()) family_ = direct;
      stages_a_ = stages_a_ || (direct->access >= Access::columns && !problem.a.rows_contiguous());
      return true;
    }
  }
  stages_b_ = true;
  vectors_ = vectors_for(*family_, set, problem.m, false);
  return true;
}

[[gnu::always_inline]] inline bool SinglePass::choose_workers(const Problem& problem,
                                                              const KernelSet& set,
                                                              const Request& request) {
  // Storing an element costs about as much as four multiply-adds.
  const double product = static_cast<double>(problem.m * problem.n * (problem.k + 4)) * set.cycles;
  const double job = product * static_cast<double>(problem.batch);
  workers_ = request.workers_for(job);
  by_items_ =
      workers_ == 1 || problem.batch % workers_ == 0 || problem.batch >= 8 * Index{workers_};
  if (workers_ == 1) return true;
  if (by_items_) return job < long_job || product < tiny_product;
  return job < long_job && problem.m >= workers_ * (stages_b_ ? rows_per_staging : set.tile_rows);
}

void SinglePass::run_workers(const Problem& problem, const KernelSet& set, const Pointers& data,
                             Executor* executor, std::byte* workspace) const {
  std::optional<BorrowedWorkspace> borrowed;
  if (scratch_bytes_ > 0 && workspace == nullptr) {
    workspace = borrowed.emplace(workspace_bytes()).data();
  }
  const Range all_items{0, problem.batch};
  const Range all_rows{0, problem.m};
  if (workers_ == 1) {
    multiply(problem, set, data, all_items, all_rows, aligned_to_line(workspace));
    return;
  }
  run_phase(executor, workers_, [&](int worker) {
    multiply(problem, set, data,
             by_items_ ? even_share(problem.batch, workers_, worker) : all_items,
             by_items_ ? all_rows : even_share(problem.m, workers_, worker),
             aligned_to_line(workspace) + (worker * scratch_bytes_));
  });
}

void SinglePass::multiply(const Problem& problem, const KernelSet& set, const Pointers& data,
                          Range items, Range rows, std::byte* scratch) const {
  Cover last_strip;
  const Index left_over = rows.size() == strip_rows_ ? 0 : rows.size() % strip_rows_;
  if (left_over > 0)
    last_strip.plan(*family_, set.lanes, vectors_, left_over, problem.n, b_columns_);
  const Range depth{0, problem.k};
  const Range columns{0, problem.n};
  const std::byte* b_in_scratch = nullptr;
  for (Index index = items.begin; index < items.end; ++index) {
    const Pointers item = problem.item(data, index);
    // The same codes may have other scales in the next product.
    if (stages_b_ && (item.b != b_in_scratch || needs_dequantizing(problem.b_scaling()))) {
      stage_rows(*set.passes, operand_of(problem, Role::b, item), depth, columns,
                 {scratch, walk_.b_depth_stride});
      b_in_scratch = item.b;
    }
    for (Range strip = rows.slice(rows.begin, strip_rows_); !strip.empty();
         strip = rows.slice(strip.end, strip_rows_)) {
      multiply_strip(problem, set, item, strip, strip.size() == strip_rows_ ? cover_ : last_strip,
                     scratch);
    }
  }
}

[[gnu::always_inline]] inline void SinglePass::multiply_strip(const Problem& problem,
                                                              const KernelSet& set,
                                                              const Pointers& item, Range rows,
                                                              const Cover& cover,
                                                              std::byte* scratch) const {
  const std::byte* a = item.a + (rows.begin * problem.a.row_stride);
  if (stages_a_) {
    a = scratch + a_offset_;
    stage_rows(*set.passes, operand_of(problem, Role::a, item), rows, {0, problem.k},
               {scratch + a_offset_, walk_.a_row_stride});
  }
  const std::byte* const b = stages_b_ ? scratch : item.b;
  Extras extras;
  if (stores_directly_) {
    const Finish steps = direct_finish(problem, item, rows.begin, 0);
    extras.finish = &steps;
    cover.run(walk_, a, b, item.c + (rows.begin * walk_.out_stride), &extras);
  } else {
    const Rows sums{scratch + sums_offset_, walk_.out_stride};
    cover.run(walk_, a, b, sums.data, &extras);
    finish_sums(*set.passes, problem, item, sums, rows);
  }
}

}  // namespace tilemul::cpu
