// Runs the kernels of hat_kernels.cl on any device.
//
//     example_hat_tests [cpu|cuda|opencl] [M N K [LOCAL_SIZE]]
//
// For CUDA, compile it with `nvcc -x cu -arch=sm_80`.
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <tilemul/memory.hpp>

#include "hat_kernels.cl"

namespace {

namespace tile = tilemul::tile;
using tile::Index;
using tile::Order;

class Product {
 public:
  Product(const tile::LaunchOptions& options, Index m, Index n, Index k)
      : options_(options),
        m_(m),
        n_(n),
        k_(k),
        operands_((m + n) * k),
        c_(m * n),
        // Both operands share one allocation, so B lies at an offset.
        device_operands_(options.device, operands_.size() * sizeof(tile_f16)),
        device_c_(options.device, c_.size() * sizeof(float)) {
    std::mt19937 random(71);
    for (tile_f16& element : operands_)
      element = tile::element_of<tile_f16>(std::uniform_real_distribution<float>()(random));
    copy_memory(options.device, device_operands_.data(), operands_.data(),
                device_operands_.size_bytes());
  }

  template <class Kernel>
  bool passes(const Kernel& kernel, Order a, Order b_and_c, int launches = 1) {
    std::ranges::fill(c_, std::nanf(""));
    copy_memory(options_.device, device_c_.data(), c_.data(), device_c_.size_bytes());
    const tile_f16* const operands = device_operands_.data<tile_f16>();
    for (int launch = 0; launch < launches; ++launch) {
      tile::launch({m_, n_, side, side}, kernel, options_, operands, operands + (m_ * k_),
                   device_c_.data<float>(), m_, n_, k_);
    }
    copy_memory(options_.device, c_.data(), device_c_.data(), device_c_.size_bytes());
    const double error =
        worst_error({operands_.data(), m_, k_, a}, {operands_.data() + (m_ * k_), k_, n_, b_and_c},
                    {c_.data(), m_, n_, b_and_c});
    std::printf("%-15s largest error %.2g\n", Kernel::identifier, error);
    return error < 0.1;
  }

 private:
  /// In a sample of the rows that has the last one.
  static double worst_error(const tile::Matrix<tile_f16>& a, const tile::Matrix<tile_f16>& b,
                            const tile::Matrix<float>& c) {
    double worst = 0;
    for (Index row = c.rows - 1; row >= 0; row -= 13) {
      for (Index column = 0; column < c.columns; ++column) {
        double sum = 0;
        for (Index k = 0; k < a.columns; ++k)
          sum += double{tile::value_of(*a.at(row, k))} * tile::value_of(*b.at(k, column));
        const double error = std::fabs(*c.at(row, column) - sum);
        if (std::isnan(error) || error > worst) worst = error;
      }
    }
    return worst;
  }

  tile::LaunchOptions options_;
  Index m_;
  Index n_;
  Index k_;
  std::vector<tile_f16> operands_;
  std::vector<float> c_;
  tilemul::DeviceMemory device_operands_;
  tilemul::DeviceMemory device_c_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 || words.size() == 3 || words.size() > 5)
    throw tilemul::Error("usage: example_hat_tests [cpu|cuda|opencl] [M N K [LOCAL_SIZE]]");
  const auto number = [&](std::size_t word, int otherwise) {
    return word < words.size() ? std::stoi(words[word]) : otherwise;
  };
  Product product({.device = tilemul::parse_device(words.empty() ? "cpu" : words[0]),
                   .local_size = number(4, 0)},
                  number(1, 1024), number(2, 1024), number(3, 1024));
  const std::array passed{
      product.passes(all_by_columns, Order::column_major, Order::column_major, 10),
      product.passes(a_by_rows, Order::row_major, Order::column_major),
      product.passes(all_by_rows, Order::row_major, Order::row_major),
      product.passes(by_default, Order::row_major, Order::row_major)};
  return std::ranges::count(passed, false) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 2;
}
