// Compares tilemul's narrow formats, epilogues and grouped products with its own plain ones. Prints
// Markdown.
#include <algorithm>
#include <array>
#include <exception>
#include <numeric>
#include <random>
#include <string>

#include "buffer.hpp"
#include "compare.hpp"
#include "tilemul/tilemul.hpp"

namespace {

using bench::best_seconds;
using bench::Call;
using bench::report_at_least;
using bench::report_at_most;
using tilemul::ConstView;
using tilemul::Dims;
using tilemul::Type;

struct Matrix {
  bench::Buffer storage;
  tilemul::View view;
};

/// Uniform in [-reach, reach).
Matrix random_matrix(Type type, const Dims& shape, float reach = 4) {
  const bench::Buffer values = bench::allocate(tilemul::storage_bytes(Type::f32, shape));
  std::minstd_rand random(1);
  std::generate_n(reinterpret_cast<float*>(values.get()), tilemul::storage_bytes(Type::u8, shape),
                  [&] { return std::uniform_real_distribution<float>(-reach, reach)(random); });
  const bench::Buffer storage = bench::allocate(tilemul::storage_bytes(type, shape));
  const Matrix result{storage, {storage.get(), type, shape}};
  tilemul::convert({values.get(), Type::f32, shape}, result.view);
  return result;
}

void compare_types() {
  const Dims shape{1024, 1024};
  const Matrix floats = random_matrix(Type::f32, shape);
  const Matrix c = random_matrix(Type::f32, shape);
  std::vector<std::string> names{"f32"};
  std::vector<Call> calls{[&] { tilemul::matmul(floats.view, floats.view, c.view); }};
  for (const Type type : {Type::f16, Type::bf16, Type::e4m3, Type::e5m2, Type::hif8, Type::e2m1,
                          Type::i8, Type::u8, Type::i4, Type::u4}) {
    names.push_back(std::string("both ").append(tilemul::name_of(type)));
    calls.emplace_back(
        [&, both = random_matrix(type, shape)] { tilemul::matmul(both.view, both.view, c.view); });
  }
  for (const char* format : {"i8", "u4", "mxfp4", "mxfp8", "nvfp4"}) {
    names.push_back(std::string("f32 × ") + format + " with scales");
    calls.emplace_back([&, b = tilemul::quantize(floats.view, format)] {
      tilemul::matmul(floats.view, b, c.view);
    });
  }
  names.emplace_back("e4m3 with 1×128 scales × e4m3 with 128×128");
  calls.emplace_back([&, a = tilemul::quantize(floats.view, Type::e4m3, {.block = {{1, 128}}}),
                      b = tilemul::quantize(floats.view, Type::e4m3, {.block = {{128, 128}}})] {
    tilemul::matmul(a, b, c.view);
  });
  names.emplace_back("f16, all three in NZ");
  const Matrix halves = random_matrix(Type::f16, shape);
  calls.emplace_back(
      [&, in = ConstView(halves.view.data(), Type::f16, shape, tilemul::Layout::nz)] {
        tilemul::matmul(in, in, {c.view.data(), Type::f16, shape, tilemul::Layout::nz});
      });
  const std::vector<double> seconds = best_seconds(calls);
  for (std::size_t index = 1; index < calls.size(); ++index) {
    report_at_least("1024³ unpacked, " + names[index] + ": speed ÷ f32's",
                    seconds[0] / seconds[index], 0.7);
  }
}

/// With few rows the weights come from memory, as in the race.
void compare_packed_fp8(int m) {
  const Matrix c = random_matrix(Type::f32, {m, 4096});
  std::vector<Call> calls;
  for (const Type type : {Type::bf16, Type::e4m3, Type::hif8}) {
    const Matrix b = random_matrix(type, {4096, 4096});
    std::vector<tilemul::Packed> copies;
    std::generate_n(std::back_inserter(copies), m < 128 ? 12 : 1,
                    [&] { return tilemul::pack(b.view); });
    calls.emplace_back([&, copies, a = random_matrix(type, {m, 4096})] {
      for (const tilemul::Packed& weights : copies) tilemul::matmul(a.view, weights, c.view);
    });
  }
  const std::vector<double> seconds = best_seconds(calls);
  const std::string name = std::to_string(m) + "×4096×4096 packed: ";
  if (m != 8)
    report_at_least(name + "e4m3's speed ÷ bf16's", seconds[0] / seconds[1], m == 1 ? 1.1 : 0.9);
  report_at_most(name + "hif8's time ÷ e4m3's", seconds[2] / seconds[1], 1.3);
}

void compare_gelu() {
  // The sums are then of the size that GELU meets in a model.
  const Matrix a = random_matrix(Type::f32, {512, 768}, 0.04F);
  const Matrix bias = random_matrix(Type::f32, {3072});
  const Matrix c = random_matrix(Type::f32, {512, 3072});
  const tilemul::Packed b = tilemul::pack(random_matrix(Type::bf16, {768, 3072}).view);
  const std::vector<double> seconds = best_seconds(
      {[&] { tilemul::matmul(a.view, b, c.view); },
       [&] {
         tilemul::matmul(a.view, b, c.view, {.bias = bias.view, .post_ops = {tilemul::gelu()}});
       }},
      45);
  report_at_most("512×3072×768, bf16 weights: time with bias and GELU ÷ without",
                 seconds[1] / seconds[0], 1.08);
}

void compare_groups(Type type, bool packs) {
  constexpr std::int64_t experts = 64;
  constexpr std::int64_t size = 512;
  std::array<std::int64_t, experts> offsets{};
  std::ranges::generate(offsets,
                        [random = std::minstd_rand(1)]() mutable { return 1 + (random() % 16); });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  const Matrix a = random_matrix(Type::f32, {offsets.back(), size});
  const Matrix c = random_matrix(Type::f32, {offsets.back(), size});
  const Matrix all = random_matrix(type, {experts, size, size});
  std::vector<tilemul::Packed> packed;
  std::vector<ConstView> each;
  for (std::int64_t expert = 0; expert < experts; ++expert) {
    const ConstView plain(all.storage.get() + (expert * all.view.byte_strides()[0]), type,
                          {size, size});
    each.push_back(packs ? ConstView(packed.emplace_back(plain)) : plain);
  }
  const auto loop = [&] {
    for (std::size_t expert = 0; expert < experts; ++expert) {
      const std::int64_t first = expert == 0 ? 0 : offsets[expert - 1];
      const Dims shape{offsets[expert] - first, size};
      const std::int64_t start = first * a.view.byte_strides()[0];
      tilemul::matmul({a.storage.get() + start, Type::f32, shape}, each[expert],
                      {c.storage.get() + start, Type::f32, shape});
    }
  };
  const std::vector<double> seconds =
      best_seconds({loop, [&] { tilemul::grouped_matmul(a.view, each, offsets, c.view); }}, 45);
  report_at_least(
      std::string("64 experts of 1 to 16 rows, 512×512 ").append(tilemul::name_of(type)) +
          (packs ? " packed" : "") + ": grouped speed ÷ a loop's",
      seconds[0] / seconds[1], 1.2);
}

void compare_sizes() {
  const Matrix weights = random_matrix(Type::f32, {4096, 4096});
  for (const Type type : {Type::i4, Type::u4}) {
    const auto bytes =
        static_cast<double>(tilemul::pack(tilemul::quantize(weights.view, type)).size_bytes());
    report_at_most(
        std::string("Packed ").append(tilemul::name_of(type)) + " in groups of 32: bits ÷ weights",
        8 * bytes / 4096 / 4096, 5);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string only = argc > 1 ? argv[1] : "";
  const auto wanted = [&](const char* name) { return only.empty() || only == name; };
  bench::start_table("Formats, epilogues and groups", "Ratios of tilemul's own best times.");
  if (wanted("types")) compare_types();
  for (const int m : {1, 8, 128}) {
    if (wanted("fp8")) compare_packed_fp8(m);
  }
  if (wanted("gelu")) compare_gelu();
  if (wanted("groups")) {
    compare_groups(Type::f32, false);
    compare_groups(Type::bf16, true);
    compare_groups(Type::i8, true);
  }
  if (wanted("sizes")) compare_sizes();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
