// Quantizing on the workers.
//
// A task is one row of a few blocks: it is read once for its extremes, and again for its codes.
#include "cpu/ops/quantize.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <utility>

#include "cpu/runtime/phase.hpp"
#include "cpu/stage/view_source.hpp"
#include "format/scalar.hpp"

namespace tilemul::cpu {
namespace {

constexpr Index task_columns = 512;
using QuantizeBuffer = StackBuffer<4 * spread_stride(task_columns * sizeof(float))>;
using RowBuffer = StackBuffer<spread_stride(task_columns * sizeof(float))>;
/// With a vector to spare.
template <class T>
using PerBlock = std::array<T, task_columns + 16>;

class QuantizeTask {
 public:
  QuantizeTask(const Passes& passes, const QuantizeJob& job, Index item, Index block_row,
               Range blocks)
      : passes_(passes),
        job_(job),
        source_(matrix_at(job.values, job.values.shape(), item)),
        item_(item),
        block_row_(block_row),
        blocks_(blocks),
        rows_(Range{0, Matrices(job.values.shape()).rows}.slice(block_row * job.block.rows,
                                                                job.block.rows)),
        columns_(Range{0, Matrices(job.values.shape()).columns}.slice(
            blocks.begin * job.block.columns, blocks.size() * job.block.columns)) {}

  /// False if this task is not of the kind that `quantize_runs` does, or does not fit the buffer.
  bool take_short_cut() {
    const bool in_place = source_.layout.type == Type::f32 && source_.layout.rows_contiguous();
    if (!job_.activations ||
        (!in_place && columns_.size() > (QuantizeBuffer::size - cache_line) / passes_.element()))
      return false;
    if (!in_place) decode_rows(passes_, source_, rows_, columns_, buffer_.rows(0));
    const auto at = [&](const View& view, Index column) {
      const Sink sink = sink_at(view, item_, false);
      return sink.data + sink.layout.offset(rows_.begin, column);
    };
    passes_.quantize_runs(in_place ? source_.at(rows_.begin, columns_.begin) : buffer_.bytes.data(),
                          columns_.size(), job_.block.columns, at(*job_.codes, columns_.begin),
                          at(job_.scales, blocks_.begin));
    return true;
  }

  bool find_scales() {
    PerBlock<std::int32_t> highest;
    PerBlock<std::uint32_t> lowest;
    std::fill_n(highest.begin(), round_up(blocks_.size(), passes_.lanes), 0);
    std::fill_n(lowest.begin(), round_up(blocks_.size(), passes_.lanes), 0);
    for_each_strip([&](const Strip& strip, Range /*rows*/, Range columns) {
      const Index first = (columns.begin - columns_.begin) / job_.block.columns;
      passes_.find_extremes(strip, {job_.block.columns, columns.begin % job_.block.columns},
                            {highest.data() + first, lowest.data() + first});
    });
    const Sink scales = sink_at(job_.scales, item_, false);
    std::byte* at = scales.data + scales.layout.offset(block_row_, blocks_.begin);
    bool finite = true;
    for (std::size_t block = 0; std::cmp_less(block, blocks_.size()); ++block) {
      const float low = lowest[block] >> 31U == 0 ? 0 : std::bit_cast<float>(lowest[block]);
      const BlockScale found = job_.rule.write_scale(low, std::bit_cast<float>(highest[block]), at);
      at += scales.layout.column_stride;
      divisors_[block] = found.divisor;
      zero_points_[block] = found.zero_point;
      finite = finite && found.finite;
    }
    if (job_.zero_points != nullptr) {
      store(passes_, {reinterpret_cast<std::byte*>(zero_points_.data()), 0},
            sink_at(*job_.zero_points, item_, false), {block_row_, block_row_ + 1}, blocks_);
    }
    return finite;
  }

  void write_codes() {
    const Sink codes = sink_at(*job_.codes, item_, true);
    for_each_strip([&](const Strip& strip, Range rows, Range columns) {
      const auto apply = [&](Op op, PerBlock<float>& numbers) {
        RowBuffer spread;
        const Index first = (columns.begin - columns_.begin) / job_.block.columns;
        Rows operand{reinterpret_cast<std::byte*>(numbers.data() + first), 0};
        if (job_.block.columns > 1) {
          passes_.spread({spread.rows(0), 1, columns.size()},
                         {job_.block.columns, columns.begin % job_.block.columns}, operand);
          operand = spread.rows(0);
        }
        passes_.apply(op, strip, {operand});
      };
      apply(Op::div, divisors_);
      if (job_.zero_points != nullptr) apply(Op::add, zero_points_);
      store(passes_, strip.values, codes, rows, columns);
    });
  }

 private:
  template <class Visit>
  void for_each_strip(const Visit& visit) {
    const Index width = std::min(columns_.size(), task_columns);
    const Rows values = buffer_.rows(spread_stride(width * passes_.element()));
    const Index height = QuantizeBuffer::size / values.stride;
    for_each_part(rows_, height, columns_, width, [&](Range rows, Range columns) {
      decode_rows(passes_, source_, rows, columns, values);
      visit(Strip{values, rows.size(), columns.size()}, rows, columns);
    });
  }

  const Passes& passes_;
  const QuantizeJob& job_;
  Source source_;
  Index item_;
  Index block_row_;
  Range blocks_;
  Range rows_;
  Range columns_;
  PerBlock<float> divisors_;
  PerBlock<float> zero_points_;
  QuantizeBuffer buffer_;
};

}  // namespace

bool quantize(const Isa& isa, const QuantizeJob& job, Executor* executor, int most_workers) {
  const Matrices values(job.values.shape());
  const Matrices blocks(job.scales.shape());
  if (values.empty()) return true;
  // Each task starts at a whole byte of codes, and at a panel of a packed source.
  const Index unit = panel_width / std::gcd(job.block.columns, panel_width);
  const Index per_task =
      round_up(std::clamp<Index>(4 * task_columns / job.block.columns, 1, task_columns), unit);
  const Index across = ceil_div(blocks.columns, per_task);
  std::atomic<bool> finite = true;
  share_out(
      executor, blocks.count * blocks.rows * across,
      real(values.count * values.rows * values.columns),
      [&](Index number) {
        QuantizeTask task(*isa.f32.passes, job, number / across / blocks.rows,
                          number / across % blocks.rows,
                          Range{0, blocks.columns}.slice(number % across * per_task, per_task));
        if (task.take_short_cut()) return;
        if (!task.find_scales()) finite = false;
        if (job.codes != nullptr) task.write_codes();
      },
      most_workers);
  return finite;
}

}  // namespace tilemul::cpu
