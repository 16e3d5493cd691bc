// A product is up to four phases on one stream: quantize, stage, multiply, fold.
#include "cuda/launch.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "backend/tensors.hpp"
#include "cuda/output.hpp"
#include "cuda/status.hpp"
#include "cuda/tma.hpp"

namespace tilemul::cuda {
namespace {

/// The runtime takes it as an address, and the emulator as a function.
template <class Argument>
struct KernelPointer {
  operator const void*() const { return reinterpret_cast<const void*>(function); }

  void (*function)(Argument);
};

/// `cudaLaunchKernelEx` would put two more copies of the job on the caller's stack.
template <class Argument>
void queue(void (*kernel)(Argument), const Argument& job, const LaunchShape& shape) {
  void* argument = const_cast<Argument*>(&job);
  require_success(cudaLaunchKernelExC(shape.config(), KernelPointer<Argument>{kernel}, &argument),
                  "launch a kernel");
}

bool folds_by_elements(const WorkSplit& split) { return split.sharers > 16 * split.shared_tiles(); }

BlockShape block_shape_of(const Recipe& recipe) {
  const Kernel& kernel = *recipe.kernel;
  const Cluster& cluster = kernel.cluster;
  // Ranks count down a cluster first.
  const int column = (1 << cluster.down) - 1;
  const int row = ((1 << cluster.area()) - 1) / column;
  return {cluster,
          kernel.block_rows() / box_lines,
          kernel.copiers,
          kernel.block_columns(),
          kernel.stages,
          bytes_of_stage(kernel.block_rows() / box_lines, kernel.block_columns()),
          std::countr_zero(static_cast<unsigned>(kernel.depth)),
          kernel.strips,
          kernel.shared_bytes,
          {recipe.operands[0].supply.feed.unit != 0, recipe.operands[1].supply.feed.unit != 0},
          {static_cast<std::uint8_t>(row), static_cast<std::uint8_t>(column)},
          Divisor(cluster.deep)};
}

void make_maps(Job& job, const Recipe& recipe) {
  const Kernel& kernel = *recipe.kernel;
  job.maps[0] = map_for(job.a, recipe.operands[0].operand.distinct, job.m, job.k,
                        rows_of_copy(job.a.unit != 0, kernel.block_rows()));
  job.maps[1] = map_for(job.b, recipe.operands[1].operand.distinct, job.n, job.k,
                        rows_of_copy(job.b.unit != 0, kernel.block_columns()));
  const Epilogue& epilogue = job.epilogue;
  job.in_registers = register_epilogue_for(epilogue, job.batch, job.m, job.n);
  if (!job.in_registers.is_used) return;
  const bool is_turned = job.in_registers.is_turned;
  Feed rows = rows_of(is_turned ? transposed(epilogue.c) : epilogue.c);
  job.maps[2] =
      map_for(rows, job.batch, is_turned ? job.n : job.m, is_turned ? job.m : job.n, strip_rows);
  job.c_steps = rows.batch;
  job.bias_row = is_turned ? transposed(epilogue.bias) : epilogue.bias;
}

AttributeFeed attribute_feed(const Elements& elements, int batch_rank) {
  Index misalignment =
      (2 * reinterpret_cast<Index>(elements.data)) | elements.rows.outer | elements.columns.outer;
  for (int axis = 0; axis < batch_rank; ++axis) misalignment |= 2 * elements.batch[axis];
  return {elements, elements.data != nullptr && elements.bits <= 32 &&
                        elements.columns.shift == 0 && misalignment % (elements.bits / 4) == 0};
}

class Launcher {
 public:
  Launcher(const Problem& problem, const Gpu& gpu, const BoundTensors& tensors,
           std::byte* workspace, cudaStream_t stream)
      : problem_(problem),
        gpu_(gpu),
        tensors_(tensors),
        workspace_(workspace +
                   (-reinterpret_cast<std::uintptr_t>(workspace) % workspace_alignment)),
        stream_(stream) {}

  /// The problem's A and its scales then lie in the workspace.
  void quantize(const FloatActivations& activations) {
    if (problem_.k == 0) return;
    std::byte* const scales = workspace_ + activations.scale_offset;
    const QuantizingJob job{{activations.batch_rank, activations.batch_sizes},
                            activations.rows,
                            problem_.k,
                            activations.group,
                            elements_of(activations.floats, tensors_.a, activations.batch_strides),
                            workspace_,
                            reinterpret_cast<float*>(scales)};
    spread(passes().quantize, job, job.batch.count() * job.lines * ceil_div(job.depth, run_length));
    tensors_.a = workspace_;
    tensors_.attribute_tensors[problem_.a_scaling().scale.tensor_index] = scales;
  }

  void multiply(const Recipe& recipe) {
    const auto& [a, b] = recipe.operands;
    const Kernel& kernel = *recipe.kernel;
    const bool copies_stages = kernel.reader == Reader::dense || kernel.reader == Reader::narrow;
    const auto walk = [&](const Feed& from, int lines) {
      if (!copies_stages) return StageWalk{};
      return walk_of(lines, kernel.depth * from.bits / 8, kernel.threads, from.unit, from.stride);
    };
    // It would take much of a small stack.
    const std::unique_ptr<Job> owned(new Job{
        .maps = {},
        .block = block_shape_of(recipe),
        .in_registers = {},
        .k = problem_.k,
        .m = a.operand.lines,
        .n = b.operand.lines,
        .timetable = {recipe.grid, recipe.split},
        .split = recipe.split,
        .chunk_depth = recipe.chunk_depth,
        .partials = workspace_ + recipe.partials,
        .slots = recipe.slots,
        .totals = workspace_ + recipe.totals,
        .slot_width = kernel.columns,
        .slot_area = kernel.rows * kernel.columns,
        .folds_by_elements = folds_by_elements(recipe.split),
        .a = feed(a),
        .b = feed(b),
        .batch = batch_of(problem_),
        .c_steps = {},
        .a_walk = walk(a.supply.feed, kernel.rows),
        .b_walk = walk(b.supply.feed, kernel.columns),
        .period = recipe.period,
        .group_shift = std::countr_zero(static_cast<std::uint64_t>(b.operand.scaling->group())),
        .a_scale = early_scale(a.operand),
        .b_scale = early_scale(b.operand),
        .b_zero_point =
            attribute_feed(attribute(b.operand, &Scaling::zero_point), problem_.batch_rank),
        .bias_row = {},
        .epilogue = {}});
    Job& job = *owned;
    describe_epilogue(job.epilogue, problem_, a.operand, b.operand, {kernel.math == Math::bytes},
                      tensors_);
    job.epilogue.is_direct = can_store_directly(job.epilogue, job.batch, job.m);
    job.epilogue.line_sums = {line_sums(a), line_sums(b)};
    LaunchShape shape(kernel, recipe.split.workers, stream_);
    if (uses_tma(kernel.reader)) make_maps(job, recipe);
    if (gpu_.starts_kernels_early && !copies_stages) shape.allow_early_start();
    queue(kernel.function, job, shape);
    if (recipe.split.sharers > 0) fold(job, recipe);
  }

  void clear_padding() {
    const MatrixLayout& c = problem_.c;
    const bool turned = c.layout == Layout::zn;
    const Elements output = output_of(problem_, tensors_.c);
    const Index rows = turned ? problem_.n : problem_.m;
    const Index columns = turned ? problem_.m : problem_.n;
    const PaddingJob job{batch_of(problem_),
                         turned ? transposed(output) : output,
                         {rows, round_up(rows, fractal_rows)},
                         {columns, round_up(columns, block_width(c.type, c.layout))}};
    const Index spare = (job.spare_rows.end * job.spare_columns.end) - (rows * columns);
    if (spare > 0) spread(passes().clear_padding, job, problem_.batch * spare);
  }

 private:
  /// Enough blocks of a pass to fill the device.
  [[nodiscard]] Index full_grid() const { return Index{8} * gpu_.multiprocessors; }

  template <class Argument>
  void spread(void (*kernel)(Argument), const Argument& job, Index tasks) const {
    queue(kernel, job,
          {std::min(ceil_div(tasks, Passes::threads), full_grid()), Passes::threads, 0, stream_});
  }

  [[nodiscard]] Elements attribute(const Operand& operand, Argument Scaling::* which) const {
    return attribute_of(problem_, operand, which, tensors_);
  }

  [[nodiscard]] AttributeFeed early_scale(const Operand& operand) const {
    return attribute_feed(
        operand.scaling->scale_varies ? attribute(operand, &Scaling::scale) : number(1, false),
        problem_.batch_rank);
  }

  /// Queues the operand's staging, if it needs any.
  Feed feed(const KernelOperand& own) {
    const auto& [operand, supply, staged, sums] = own;
    const Elements codes = codes_of(operand, tensors_);
    Feed result = supply.feed;
    result.data = supply.is_staged ? workspace_ + staged : codes.data;
    if (!supply.is_staged) return result;
    result.batch = contiguous_strides(operand.distinct, operand.lines * result.stride);
    const MatrixLayout lines{result.type, result.bits == 4 ? Layout::column_pairs : Layout::strided,
                             result.stride, size_of(result.type)};
    const StagingJob job{
        .batch = operand.distinct,
        .lines = operand.lines,
        .depth = problem_.k,
        .codes = codes,
        .zero_point = supply.subtracts_zero_point ? attribute(operand, &Scaling::zero_point)
                                                  : number(0, false),
        .scale = supply.applies_scale ? attribute(operand, &Scaling::scale) : number(1, false),
        .target = elements_of(lines, result.data, result.batch),
        .copies_codes = result.type == codes.type && result.bits <= 32 &&
                        !supply.subtracts_zero_point && !supply.applies_scale &&
                        !supply.rounds_to_tf32,
        .rounds_to_tf32 = supply.rounds_to_tf32,
        .across_lines = runs_down_columns(operand.matrix)};
    spread(passes().stage, job, job.batch.count() * job.lines * ceil_div(job.depth, run_length));
    return result;
  }

  /// Queues their summing, if they are needed.
  LineSums line_sums(const KernelOperand& own) {
    if (own.line_sums < 0) return {};
    const Operand& operand = own.operand;
    const SummingJob job{operand.distinct, operand.lines, problem_.k, codes_of(operand, tensors_),
                         reinterpret_cast<Index*>(workspace_ + own.line_sums)};
    const Index lines = job.batch.count() * job.lines;
    require_success(
        cudaMemsetAsync(job.sums, 0, static_cast<std::size_t>(lines) * sizeof(Index), stream_),
        "clear the workspace");
    spread(passes().sum_lines, job, lines * ceil_div(job.depth, Passes::summed_depth) * 32);
    return {job.sums, contiguous_strides(job.batch, job.lines)};
  }

  void fold(const Job& job, const Recipe& recipe) const {
    const Kernel& kernel = *recipe.kernel;
    const TileGrid& grid = recipe.grid;
    const Index tiles = job.split.shared_tiles();
    const Index runs = grid.rows.largest() * ceil_div(grid.columns.largest(), run_length);
    const Index tasks = runs * (job.folds_by_elements ? run_length : 1);
    const Index parts = std::min(ceil_div(tasks, Passes::fold_threads),
                                 std::max<Index>(full_grid() / 2 / tiles, 1));
    auto* function = passes().fold_f32;
    if (kernel.math == Math::f64) function = passes().fold_f64;
    if (kernel.math == Math::bytes) function = passes().fold_i32;
    LaunchShape shape(tiles * parts, Passes::fold_threads,
                      job.split.sharers * Index{sizeof(SlotRun)}, stream_);
    if (gpu_.starts_kernels_early) shape.allow_early_start();
    queue(function, job, shape);
  }

  const Problem& problem_;
  const Gpu& gpu_;
  BoundTensors tensors_;
  std::byte* workspace_;
  cudaStream_t stream_;
};

}  // namespace

void launch(const Problem& problem, const DeviceRequest& request, const Gpu& gpu,
            const Recipe& recipe, const BoundTensors& tensors, std::byte* workspace,
            cudaStream_t stream) {
  Launcher launcher(problem, gpu, tensors, workspace, stream);
  if (request.activations) launcher.quantize(*request.activations);
  launcher.multiply(recipe);
  if (is_fractal(problem.c.layout)) launcher.clear_padding();
}

}  // namespace tilemul::cuda
