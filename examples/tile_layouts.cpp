// The four tensor tests of OpenJDK's HAT, on one tile kernel: f16 times f16 in four layouts.
//
//     example_tile_layouts [cpu|cuda] [M N K]
//
// Compile it with any C++20 compiler, or with `nvcc -x cu -arch=sm_80` for both devices.
#include <cmath>
#include <cstdio>
#include <random>
#include <span>
#include <string>

#include "tile_matmul.hpp"

namespace {

namespace tile = tilemul::tile;
using tile::Index;
using tile::Order;

/// Memory that both the host and `device` can reach.
template <class T>
class Buffer {
 public:
  Buffer(Index count, [[maybe_unused]] tilemul::Device device) : host_(count), data_(host_.data()) {
#ifdef __CUDACC__
    if (!device.is_cpu() && cudaMallocManaged(&data_, (count + 1) * sizeof(T)) != cudaSuccess)
      throw tilemul::Error(cudaGetErrorString(cudaGetLastError()));
#endif
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
#ifdef __CUDACC__
  ~Buffer() {
    if (data_ != host_.data()) cudaFree(data_);
  }
#endif

  [[nodiscard]] std::span<T> elements() const { return {data_, host_.size()}; }

 private:
  std::vector<T> host_;
  T* data_;
};

struct Layouts {
  const char* name;
  Order a = Order::row_major;
  Order b = Order::row_major;
  Order c = Order::row_major;
  int launches = 1;
};

/// The largest error, in a sample of the rows that has the last one.
double worst_error(const example::TileMatmul& kernel) {
  double worst = 0;
  for (Index row = kernel.c.rows - 1; row >= 0; row -= 13) {
    for (Index column = 0; column < kernel.c.columns; ++column) {
      double sum = 0;
      for (Index k = 0; k < kernel.a.columns; ++k) {
        sum +=
            double{tile::value_of(*kernel.a.at(row, k))} * tile::value_of(*kernel.b.at(k, column));
      }
      const double error = std::fabs(*kernel.c.at(row, column) - sum);
      if (std::isnan(error) || error > worst) worst = error;
    }
  }
  return worst;
}

bool passes(const Layouts& layouts, tilemul::Device device, Index m, Index n, Index k) {
  const Buffer<tilemul::Float16> a(m * k, device);
  const Buffer<tilemul::Float16> b(k * n, device);
  const Buffer<float> c(m * n, device);
  std::mt19937 random(71);
  for (const auto* operand : {&a, &b}) {
    for (tilemul::Float16& element : operand->elements())
      element = tile::element_of<tilemul::Float16>(std::uniform_real_distribution<float>()(random));
  }
  const example::TileMatmul kernel{{a.elements().data(), m, k, layouts.a},
                                   {b.elements().data(), k, n, layouts.b},
                                   {c.elements().data(), m, n, layouts.c}};
  for (int launch = 0; launch < layouts.launches; ++launch) kernel.launch({.device = device});
#ifdef __CUDACC__
  if (!device.is_cpu() && cudaDeviceSynchronize() != cudaSuccess) return false;
#endif
  const double error = worst_error(kernel);
  std::printf("%-22s largest error %.2g\n", layouts.name, error);
  return error < 0.1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string name = words.empty() ? "cpu" : words[0];
  if ((words.size() > 1 && words.size() != 4) || (name != "cpu" && name != "cuda"))
    throw tilemul::Error("usage: example_tile_layouts [cpu|cuda] [M N K]");
  const tilemul::Device device = name == "cuda" ? tilemul::Device::cuda() : tilemul::Device::cpu();
  const auto size = [&](std::size_t word) {
    return words.size() == 4 ? std::stol(words[word]) : 1024;
  };

  constexpr Order row = Order::row_major;
  constexpr Order column = Order::column_major;
  bool passed = true;
  for (const Layouts& layouts : {Layouts{"column, column, column", column, column, column, 10},
                                 Layouts{"row, column, column", row, column, column},
                                 Layouts{"row, row, row", row, row, row}, Layouts{"by default"}}) {
    passed = passes(layouts, device, size(1), size(2), size(3)) && passed;
  }
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 2;
}
