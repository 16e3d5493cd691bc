// Validating a product, and sharing its tiles out.
#include "verify/job.hpp"

#include <atomic>
#include <cstdlib>
#include <exception>

#include "api/device_product.hpp"
#include "api/grouped_matmul.hpp"
#include "api/product.hpp"
#include "cpu/runtime/phase.hpp"
#include "format/view_internals.hpp"
#include "reference/elements.hpp"
#include "tilemul/convert.hpp"

namespace tilemul::verify {
namespace {

/// A library that was loaded at run time gets a thread's thread-local data on its first use, and
/// the loader ends the process if there is no memory for it. Throwing needs such data too.
bool claim_thread_local_data() {
  // A failing `new` would throw.
  void* volatile const room = std::malloc(64 * kibibyte);
  if (room == nullptr) return false;
  std::free(room);
  static constinit thread_local volatile int of_this_library = 0;
  of_this_library = std::uncaught_exceptions();
  return of_this_library >= 0;
}

/// Shares tiles out in rounds of a fixed time. A worker keeps its unfinished tile for the next one.
class Rounds {
 public:
  Rounds(const TileGrid& grid, int workers, const std::function<TileWork&(int)>& work_of)
      : grid_(grid), work_of_(work_of), workers_(static_cast<std::size_t>(workers)) {}

  /// Returns how many tiles are left, counting parts of them.
  double run_one(Executor* executor) {
    deadline_ = std::chrono::steady_clock::now() + time_between_reports;
    has_stepped_ = false;
    cpu::run_phase(executor, static_cast<int>(workers_.size()), [&](int worker) {
      workers_[worker].lacks_memory = !claim_thread_local_data();
      try {
        if (!workers_[worker].lacks_memory) work(worker);
      } catch (...) {
        workers_[worker].failure = std::current_exception();
      }
    });
    double left = real(std::max<Index>(grid_.count() - next_tile_, 0));
    for (const Worker& worker : workers_) {
      if (worker.lacks_memory) throw std::bad_alloc();
      if (worker.failure) std::rethrow_exception(worker.failure);
      left += 1 - worker.share;
    }
    return left;
  }

 private:
  struct Worker {
    /// Of its current tile.
    double share = 1;
    bool lacks_memory = false;
    std::exception_ptr failure;
  };

  /// An executor may run its tasks one after another, so those that are late wait for the next
  /// round. But some worker must always take a step.
  void work(int worker) {
    double& share = workers_[worker].share;
    while (!has_stepped_ || std::chrono::steady_clock::now() < deadline_) {
      if (share == 1) {
        const Index tile = next_tile_++;
        if (tile >= grid_.count()) return;
        work_of_(worker).begin(grid_.tile(tile));
      }
      if (!has_stepped_) has_stepped_ = true;
      share = work_of_(worker).step();
    }
  }

  const TileGrid& grid_;
  const std::function<TileWork&(int)>& work_of_;
  std::vector<Worker> workers_;
  std::atomic<Index> next_tile_ = 0;
  std::atomic<bool> has_stepped_ = false;
  std::chrono::steady_clock::time_point deadline_;
};

void validate(const ConstView& a, const ConstView& b, const View& c, Options options,
              std::optional<std::span<const std::int64_t>> offsets) {
  options.device = Device::cpu();
  require_cpu("check or exact_matmul", a, b, options);
  const cpu::Request request = request_for(options, settings());
  if (offsets) {
    validate_grouped(a, {{&b, 1}, false}, *offsets, c, options, request);
    return;
  }
  std::array<const void*, max_post_op_tensors> post_op_data{};
  Product(a, b, c, options, request, false).validate(tensors_of(a, b, c, options, post_op_data));
}

std::vector<RowGroup> strips_of(std::span<const std::int64_t> offsets, Index height) {
  std::vector<RowGroup> strips;
  Index row = 0;
  for (Index group = 0; group < std::ssize(offsets); ++group) {
    for (const Range rows{row, offsets[group]}; row < rows.end; row = strips.back().rows.end) {
      strips.push_back({group, rows.slice(row, height)});
    }
  }
  return strips;
}

}  // namespace

void multiply_lines(const double* a, const double* b, double* product, const Tile& tile,
                    Index depth) {
  const Settings& defaults = settings();
  const cpu::Request alone{.isa = defaults.machine.isa,
                           .tuning = defaults.machine.tuning,
                           .workers = 1,
                           .exact_workers = true,
                           .schedule = Schedule::automatic,
                           .determinism = defaults.determinism};
  const Index rows = tile.rows.size();
  const Index columns = tile.columns.size();
  const Product planned(view(a, {rows, depth}), view(b, {columns, depth}).transposed(),
                        view(product, {rows, columns}), default_options, alone, false);
  planned.run_plain(a, b, product, nullptr, nullptr);
}

Job::Job(const ConstView& a, const ConstView& b, const ConstView& c, const Options& options,
         std::optional<std::span<const std::int64_t>> offsets)
    : options_(options),
      offsets_(offsets),
      output_bytes_(storage_bytes(c.type(), c.shape())),
      output_(output_bytes_.data(), c.type(), c.shape()),
      a_(a),
      b_(b.transposed()),
      has_rows_(a.rank() > 1),
      has_columns_(b.rank() > 1),
      bias_joins_sum_(options.bias && options.bias->type() == Type::i32 && is_integer(a.type()) &&
                      is_integer(b.type())) {
  validate(a, b, output_, options, offsets);
  if (offsets) shape_.push_back(std::ssize(*offsets));
  const int batch_rank = c.rank() - (has_rows_ ? 1 : 0) - (has_columns_ ? 1 : 0);
  for (int axis = 0; axis < batch_rank; ++axis) shape_.push_back(c.shape()[axis]);
  shape_.push_back(cpu::Matrices(a_.shape()).rows);
  shape_.push_back(cpu::Matrices(b_.shape()).rows);
  workers_ = request_for(options, settings()).workers;
  if (reads_old_output(options)) convert(c, output_, {.executor = options.executor});
  if (elements() > 0 && k() > 0 && quantizes_a(a, b, options.precision)) quantize_a(b);
}

void Job::quantize_a(const ConstView& b) {
  const QuantizedActivations activations(a_, b, request_for(options_, settings()));
  quantized_bytes_.resize(static_cast<std::size_t>(activations.workspace_bytes()));
  activations.quantize(a_.data(), quantized_bytes_.data(), options_.executor);
  Tensors data{.a = a_.data()};
  activations.point_into(quantized_bytes_.data(), data);
  Quantization quantization = activations.view().quantization();
  quantization.scale =
      ViewInternals::moved(*quantization.scale.tensor(), data.a_quantization.scale);
  // A vector is one row, which may have a scale for each group.
  const Dims shape = has_rows_ ? a_.shape() : Dims{1, k()};
  a_ = quantized_.emplace(ConstView(data.a, Type::i8, shape), quantization);
}

Index Job::elements() const { return (offsets_ ? 1 : cpu::Matrices(shape_).count) * m() * n(); }

Index Job::ordinal(const Position& at) const {
  return ((((offsets_ ? 0 : at.item) * m()) + at.row) * n()) + at.column;
}

Position Job::position(Index ordinal) const {
  const Index row = ordinal / n() % m();
  const Index item =
      offsets_ ? std::ranges::upper_bound(*offsets_, row) - offsets_->begin() : ordinal / n() / m();
  return {item, row, ordinal % n()};
}

Dims Job::index(const Position& at) const {
  Dims result = output_.shape();
  int axis = result.rank();
  if (has_columns_) result[--axis] = at.column;
  if (has_rows_) result[--axis] = at.row;
  for (Index item = at.item; axis-- > 0; item /= shape_[axis]) result[axis] = item % shape_[axis];
  return result;
}

double Job::bias(const Position& at) const {
  if (!options_.bias) return 0;
  return reference::element(*options_.bias, offsets_ ? Dims{at.item, at.column} : index(at));
}

void Job::for_each_tile(Index side, const Progress& progress,
                        const std::function<TileWork&(int)>& work_of) const {
  if (elements() == 0) return;
  TileGrid grid{
      cpu::Matrices(shape_).count, {m(), 1, ceil_div(m(), side)}, {n(), 1, ceil_div(n(), side)}};
  const std::vector<RowGroup> strips =
      offsets_ ? strips_of(*offsets_, side) : std::vector<RowGroup>();
  if (offsets_) grid = {std::ssize(strips), {m(), 1, 1}, grid.columns, 1, strips.data()};

  Rounds rounds(grid, static_cast<int>(std::min<Index>(workers_, grid.count())), work_of);
  for (double left = 1; left > 0;) {
    left = rounds.run_one(options_.executor);
    if (progress) progress(1 - (left / real(grid.count())));
  }
}

}  // namespace tilemul::verify
