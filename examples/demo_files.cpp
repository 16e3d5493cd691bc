// For `make demo`: writes two sample .npy files, and checks their product independently.
//
//     demo_files write A B
//     demo_files check A B C
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "io/operand.hpp"
#include "io/output.hpp"

namespace {

namespace io = tilemul::io;

constexpr std::size_t size = 1024;

void write_sample(std::string_view path, unsigned seed) {
  std::vector<float> values(size * size);
  std::mt19937 random(seed);
  std::ranges::generate(values,
                        [&] { return std::uniform_real_distribution(-1.0F, 1.0F)(random); });
  io::Output(path).write(io::OwnedArray(tilemul::view(values, {size, size})));
}

std::vector<float> read_sample(std::string_view path) {
  const io::OwnedArray array(io::read_operand(path).view);
  if (array.view().type() != tilemul::Type::f32 ||
      array.view().shape() != tilemul::Dims{size, size}) {
    io::refuse("{} is not one of the demo's matrices", path);
  }
  std::vector<float> values(size * size);
  std::memcpy(values.data(), array.bytes().data(), array.bytes().size());
  return values;
}

/// Compares every element with a product in f64.
bool check(const std::vector<float>& a, const std::vector<float>& b, const std::vector<float>& c) {
  // One rounding for each step of a chunk and for each chunk; see docs/numerics.md.
  constexpr double bound = (256 + (size / 256.0)) * 0x1p-24;
  double worst = 0;
  for (std::size_t i = 0; i < size; ++i) {
    std::vector<double> sums(size);
    std::vector<double> magnitudes(size);
    for (std::size_t k = 0; k < size; ++k) {
      for (std::size_t j = 0; j < size; ++j) {
        const double product = double{a[(i * size) + k]} * b[(k * size) + j];
        sums[j] += product;
        magnitudes[j] += std::fabs(product);
      }
    }
    for (std::size_t j = 0; j < size; ++j) {
      const double error = std::fabs(c[(i * size) + j] - sums[j]) / magnitudes[j];
      if (std::isnan(error) || error > worst) worst = error;
    }
  }
  fmt::print(
      "check {}: the worst of {} elements is off by {:.1e} of sum |a||b|; the bound is {:.1e}\n",
      worst <= bound ? "passed" : "FAILED", c.size(), worst, bound);
  return worst <= bound;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  if (words.size() == 3 && words[0] == "write") {
    write_sample(words[1], 1);
    write_sample(words[2], 2);
    return 0;
  }
  if (words.size() == 4 && words[0] == "check") {
    return check(read_sample(words[1]), read_sample(words[2]), read_sample(words[3])) ? 0 : 1;
  }
  io::refuse("usage: demo_files write A B | demo_files check A B C");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
