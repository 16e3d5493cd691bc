// Looks for cliffs in speed: a layout, an epilogue, a stride, a row count or a thread count that is
// far slower than its neighbours. Prints Markdown.
#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <numeric>
#include <string_view>
#include <vector>

#include "buffer.hpp"
#include "compare.hpp"
#include "tilemul/tilemul.hpp"

namespace {

using bench::best_seconds;
using bench::Call;
using bench::report_at_most;
using tilemul::Type;

/// Three buffers that any of the products fits.
class Operands {
 public:
  Operands() {
    for (const bench::Buffer& buffer : {a_, b_, c_}) {
      std::fill_n(reinterpret_cast<float*>(buffer.get()), bytes / sizeof(float), 0.5F);
    }
  }

  /// Bits 0, 1 and 2 of `layout` store A, B and C transposed.
  [[nodiscard]] Call product(int m, int n, int k, unsigned layout,
                             const tilemul::Options& options = {}) const {
    return
        [a = matrix(a_, m, k, (layout & 1U) != 0), b = matrix(b_, k, n, (layout & 2U) != 0),
         c = matrix(c_, m, n, (layout & 4U) != 0), options] { tilemul::matmul(a, b, c, options); };
  }

  [[nodiscard]] tilemul::ConstView bias(int n) const { return {a_.get(), Type::bf16, {n}}; }

 private:
  static tilemul::View matrix(const bench::Buffer& data, int rows, int columns, bool transposed) {
    if (transposed) return {data.get(), Type::f32, {rows, columns}, {1, rows}};
    return {data.get(), Type::f32, {rows, columns}};
  }

  static constexpr std::size_t bytes = std::size_t{4100} * 4100 * sizeof(float);
  bench::Buffer a_ = bench::allocate(bytes);
  bench::Buffer b_ = bench::allocate(bytes);
  bench::Buffer c_ = bench::allocate(bytes);
};

void compare_layouts(const Operands& operands) {
  std::vector<Call> calls;
  for (unsigned layout = 0; layout < 8; ++layout) {
    calls.push_back(operands.product(1024, 1024, 1024, layout));
    calls.push_back(operands.product(
        1024, 1024, 1024, layout,
        {.alpha = 2, .beta = 0.5, .bias = operands.bias(1024), .post_ops = {tilemul::relu()}}));
  }
  const auto [fastest, slowest] = std::ranges::minmax(best_seconds(calls));
  report_at_most("1024³, 8 layouts with and without an epilogue: slowest ÷ fastest",
                 slowest / fastest, 1.25);
}

void compare_strides(const Operands& operands, int m, std::string_view name) {
  const std::vector<double> seconds =
      best_seconds({operands.product(m, 4095, 4096, 0), operands.product(m, 4096, 4096, 0),
                    operands.product(m, 4097, 4096, 0)});
  report_at_most(name, seconds[1] / std::min(seconds[0], seconds[2]), 1.15);
}

void compare_rows(const Operands& operands, unsigned layout, std::string_view name) {
  std::array<int, 32> rows{};
  std::iota(rows.begin(), rows.end(), 1);
  std::vector<Call> calls;
  for (const int m : rows) {
    calls.push_back(operands.product(m, 4096, 4096, layout));
    calls.push_back(operands.product(m, 4096, 4096, layout, {.threads = 1}));
  }
  const std::vector<double> seconds = best_seconds(calls);
  double per_row = 0;
  double threaded = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (index > 0) per_row = std::max(per_row, seconds[2 * index] / (rows.at(index) * seconds[0]));
    threaded = std::max(threaded, seconds[2 * index] / seconds[(2 * index) + 1]);
  }
  report_at_most(std::string(name) + ": worst time(M) ÷ (M · time(1))", per_row, 1);
  report_at_most(std::string(name) + ": worst time on all threads ÷ on one", threaded, 1);
}

}  // namespace

int main() try {
  const Operands operands;
  bench::start_table("Cliffs", "Ratios of best times, in f32.");
  compare_layouts(operands);
  compare_strides(operands, 256, "256×N×4096: N = 4096 ÷ the faster of 4095 and 4097");
  compare_strides(operands, 16, "16×N×4096: N = 4096 ÷ the faster of 4095 and 4097");
  compare_rows(operands, 0, "M×4096×4096 nn, M up to 32");
  compare_rows(operands, 2, "M×4096×4096 nt, M up to 32");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
