// Looks for cliffs in speed: a layout, an epilogue, a stride, a row count or a thread count that is
// far slower than its neighbours. Prints Markdown.
#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <numeric>
#include <random>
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

/// Owns the elements of a tensor of normal values, or of small whole numbers.
class Random {
 public:
  Random(Type type, const tilemul::Dims& shape, float deviation = 1)
      : data_(bench::allocate(storage_bytes(type, shape))), view_(data_.get(), type, shape) {
    std::vector<float> values(storage_bytes(Type::u8, shape));
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, deviation);
    std::ranges::generate(values, [&] { return normal(random); });
    convert(tilemul::view(values, shape), view_);
  }

  operator const tilemul::View&() const { return view_; }  // NOLINT(*-explicit-*)
  [[nodiscard]] tilemul::View as(const tilemul::Dims& shape) const {
    return {view_.data(), view_.type(), shape};
  }

 private:
  bench::Buffer data_;
  tilemul::View view_;
};

void compare(std::string_view name, const Call& suspect, const Call& neighbour, double limit = 2) {
  const std::vector<double> seconds = best_seconds({suspect, neighbour});
  report_at_most(name, seconds[0] / seconds[1], limit);
}

void compare_short_rows() {
  const Random floats(Type::f32, {2'000'000});
  const Random halves(Type::f16, {2'000'000});
  compare(
      "Converting [2000000, 1] to f16 ÷ flat",
      [&] { convert(floats.as({2'000'000, 1}), halves.as({2'000'000, 1})); },
      [&] { tilemul::convert(floats, halves); });
  const auto quantizing = [&](int rows, int columns) -> Call {
    return [=, &floats] {
      tilemul::quantize(floats.as({rows, columns}), Type::i8, {.block = tilemul::Block{1, 16}});
    };
  };
  compare("Quantizing [100000, 16] by rows ÷ long rows in groups of 16", quantizing(100'000, 16),
          quantizing(100, 16'000));
  const tilemul::View points = floats.as({200'000, 3});
  const Random moved(Type::f32, {200'000, 3});
  const std::array<float, 9> turn{0, 1, 0, 0, 0, 1, 1, 0, 0};
  const auto rotate = [&](const tilemul::View& out) {
    tilemul::matmul(points, tilemul::view(turn, {3, 3}), out);
  };
  compare(
      "200000×3×3 over its own A ÷ into another C",
      [&] { through_copy_on_overlap(points, rotate); }, [&] { rotate(moved); }, 3);
}

Call batch_of(Type type, int count, std::array<int, 3> sizes,
              const tilemul::Options& options = {}) {
  const auto [m, n, k] = sizes;
  return [a = Random(type, {count, m, k}), b = Random(type, {count, k, n}),
          c = Random(result_type(type, type), {count, m, n}),
          options] { tilemul::matmul(a, b, c, options); };
}

void compare_tiny_batches() {
  for (const auto& [count, sizes] :
       {std::pair{20'000, std::array{1, 1, 64}}, {50'000, {2, 2, 2}}}) {
    const std::string name = std::to_string(count) + " of " + std::to_string(sizes[0]) + "×" +
                             std::to_string(sizes[1]) + "×" + std::to_string(sizes[2]);
    const Call plain = batch_of(Type::f32, count, sizes);
    for (const Type type : {Type::f16, Type::bf16, Type::i8}) {
      compare(name + ": " + std::string(name_of(type)) + " ÷ f32", batch_of(type, count, sizes),
              plain);
    }
    for (const auto& [op, word] : {std::pair{tilemul::relu(), "ReLU"}, {tilemul::gelu(), "GELU"}}) {
      compare(name + ": with " + word + " ÷ without",
              batch_of(Type::f32, count, sizes, {.post_ops = {op}}), plain);
    }
  }
}

void compare_scales_and_activations() {
  const Random weights(Type::f32, {2048, 2048});
  const Random row(Type::f32, {1, 2048});
  const Random result(Type::f32, {1, 2048});
  for (const char* scheme : {"int8", "int4"}) {
    const tilemul::Packed packed = pack(tilemul::quantize(weights, scheme));
    compare(
        std::string("One row times transposed ") + scheme + " weights ÷ f32",
        [&] { tilemul::matmul(row, tilemul::ConstView(packed).transposed(), result); },
        [&] { tilemul::matmul(row, weights.as({2048, 2048}).transposed(), result); });
  }
  const auto activating = [](float deviation) -> Call {
    return [a = Random(Type::f32, {1024, 1}, deviation), b = Random(Type::f32, {1, 1024}),
            c = Random(Type::f32, {1024, 1024})] {
      tilemul::matmul(a, b, c, {.post_ops = {tilemul::silu()}});
    };
  };
  compare("SiLU at a standard deviation of 120 ÷ of 1", activating(120), activating(1));

  const tilemul::Packed small = pack(tilemul::quantize(weights.as({64, 64}), "int8"));
  const tilemul::View a = weights.as({8, 64});
  const tilemul::View c = result.as({8, 64});
  const tilemul::Plan plan(a, small, c, {.post_ops = {tilemul::relu()}});
  const auto repeated = [](const Call& call) -> Call {
    return [=] {
      for (int turn = 0; turn < 100; ++turn) call();
    };
  };
  compare("8×64×64 with int8 weights and ReLU: `matmul` ÷ a `Plan`",
          repeated([&] { tilemul::matmul(a, small, c, {.post_ops = {tilemul::relu()}}); }),
          repeated([&] { plan.run({a.data(), small.data(), c.data()}); }));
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
  tilemul::set_num_threads(1);
  std::cout << '\n';
  bench::start_table("Cliffs beside the product", "Ratios of best times, on one thread.");
  compare_short_rows();
  compare_tiny_batches();
  compare_scales_and_activations();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
