// Validating a product by running it, and sharing its tiles out.
#include "verify/job.hpp"

#include <atomic>
#include <exception>

#include "api/product.hpp"
#include "cpu/phase.hpp"
#include "format/view_internals.hpp"
#include "reference/elements.hpp"
#include "tilemul/convert.hpp"

namespace tilemul::verify {
namespace {

/// Multiply-adds of each worker between two reports of progress: about a tenth of a second.
constexpr double work_per_round = 2e8;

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
  static constexpr Options alone{.threads = 1};
  const Index rows = tile.rows.size();
  const Index columns = tile.columns.size();
  const Product planned(view(a, {rows, depth}), view(b, {columns, depth}).transposed(),
                        view(product, {rows, columns}), alone, request_for(alone, settings()),
                        false);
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
  // The ordinary product costs little beside what follows, and refuses just what should be refused.
  Options on_cpu = options;
  on_cpu.device = Device::cpu();
  if (offsets) {
    grouped_matmul(a, b, *offsets, output_, on_cpu);
    shape_.push_back(std::ssize(*offsets));
  } else {
    matmul(a, b, output_, on_cpu);
  }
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
                        const std::function<void(int, const Tile&)>& work) const {
  if (elements() == 0) return;
  TileGrid grid{
      cpu::Matrices(shape_).count, {m(), 1, ceil_div(m(), side)}, {n(), 1, ceil_div(n(), side)}};
  const std::vector<RowGroup> strips =
      offsets_ ? strips_of(*offsets_, side) : std::vector<RowGroup>();
  if (offsets_) grid = {std::ssize(strips), {m(), 1, 1}, grid.columns, 1, strips.data()};

  // Reading a line, or finishing an element, costs as much as some tens of multiply-adds.
  const double tile_work =
      real(std::min(m(), side) + 32) * real(std::min(n(), side) + 32) * real(k() + 64);
  const Index per_round =
      workers_ * std::max<Index>(static_cast<Index>(work_per_round / tile_work), 2);
  std::vector<std::exception_ptr> failures(static_cast<std::size_t>(workers_));
  for (Range round; round.end < grid.count();) {
    round = Range{0, grid.count()}.slice(round.end, per_round);
    std::atomic<Index> next = round.begin;
    const auto workers = static_cast<int>(std::min<Index>(workers_, round.size()));
    cpu::run_phase(options_.executor, workers, [&](int worker) {
      try {
        for (Index tile = next++; tile < round.end; tile = next++) work(worker, grid.tile(tile));
      } catch (...) {
        failures[static_cast<std::size_t>(worker)] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
    if (progress) progress(real(round.end) / real(grid.count()));
  }
}

}  // namespace tilemul::verify
