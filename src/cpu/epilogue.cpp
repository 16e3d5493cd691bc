// The general epilogue: a list of steps, each dispatched once per strip.
#include "cpu/epilogue.hpp"

#include <array>
#include <cstdlib>
#include <span>

#include "cpu/stage.hpp"

namespace tilemul::cpu {
namespace {

// A strip and one decoded operand stay in L1, and fit a small stack.
constexpr Index strip_bytes = 8 * kibibyte;
constexpr Index strip_rows = 16;
using StripBuffer = std::array<std::byte, strip_bytes>;

/// The steps and the store, for an output read so that its rows are the contiguous way.
class Epilogue {
 public:
  Epilogue(const KernelSet& set, const Problem& problem, const Pointers& item, bool transposed)
      : set_(set), c_(transposed ? problem.c.transposed() : MatrixLayout(problem.c)), out_(item.c) {
    const MatrixLayout bias = transposed ? problem.bias.transposed() : MatrixLayout(problem.bias);
    if (problem.alpha != 1) steps_[count_++] = {set.scale, problem.alpha, {}};
    if (problem.has_bias)
      steps_[count_++] = {set.add, 0, {item.bias, bias, encoding_of(bias.type)}};
    if (problem.beta != 0) {
      steps_[count_++] = {set.add_scaled, problem.beta, {item.c, c_, encoding_of(c_.type)}};
    }
  }

  void apply(Rows values, Range rows, Range columns) {
    const Strip strip{values, rows.size(), columns.size()};
    for (const Entry& step : std::span(steps_).first(count_)) {
      step.run(strip, operand(step.tensor, rows, columns), step.factor);
    }
    set_.encoders[static_cast<std::size_t>(c_.type)](
        strip, out_ + c_.offset(rows.begin, columns.begin), c_.row_stride, c_.column_stride);
  }

 private:
  struct Entry {
    Step run;
    double factor;
    Source tensor;
  };

  Rows operand(const Source& tensor, Range rows, Range columns) {
    if (tensor.data == nullptr) return {};
    const bool same_for_all_rows = tensor.layout.row_stride == 0;
    const Rows decoded{decoded_.data(), same_for_all_rows ? 0 : strip_bytes / strip_rows};
    stage_rows(set_, tensor, same_for_all_rows ? rows.slice(rows.begin, 1) : rows, columns,
               decoded);
    return decoded;
  }

  const KernelSet& set_;
  MatrixLayout c_;
  std::byte* out_;
  std::size_t count_ = 0;
  std::array<Entry, 3> steps_;
  alignas(cache_line) StripBuffer decoded_;
};

template <class Visit>
void for_each_strip(const KernelSet& set, Range rows, Range columns, const Visit& visit) {
  const Index strip_columns = strip_bytes / strip_rows / set.element();
  for (Index row = rows.begin; row < rows.end; row += strip_rows) {
    for (Index column = columns.begin; column < columns.end; column += strip_columns) {
      visit(rows.slice(row, strip_rows), columns.slice(column, strip_columns));
    }
  }
}

}  // namespace

void finish_block(const KernelSet& set, const Problem& problem, const Pointers& item, Rows sums,
                  Range rows, Range columns) {
  const Index element = set.element();
  const bool transposed =
      problem.c.columns_contiguous() && !problem.c.rows_contiguous() && rows.size() >= set.lanes;
  Epilogue epilogue(set, problem, item, transposed);
  const auto sums_at = [&](Index row, Index column) {
    return sums.at(row - rows.begin, (column - columns.begin) * element);
  };
  if (!transposed) {
    for_each_strip(set, rows, columns, [&](Range down, Range across) {
      epilogue.apply(sums_at(down.begin, across.begin), down, across);
    });
    return;
  }
  alignas(cache_line) StripBuffer buffer;
  const Rows turned{buffer.data(), strip_bytes / strip_rows};
  for_each_strip(set, columns, rows, [&](Range down, Range across) {
    const Source source{sums_at(across.begin, down.begin).data,
                        {set.accumulator, Layout::strided, element, sums.stride},
                        set.native()};
    stage_rows(set, source, {0, down.size()}, {0, across.size()}, turned);
    epilogue.apply(turned, down, across);
  });
}

}  // namespace tilemul::cpu
