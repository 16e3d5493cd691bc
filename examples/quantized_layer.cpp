// A gated layer, y = silu(x W) * up, with 4-bit weights that are quantized once and mapped from a
// file.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <tilemul/tilemul.hpp>
#include <vector>

int main() try {
  constexpr std::size_t m = 4;
  constexpr std::size_t n = 256;
  constexpr std::size_t k = 512;
  std::mt19937 random(1);
  const auto draw = [&](std::size_t count, float deviation) {
    std::vector<float> values(count);
    std::ranges::generate(values,
                          [&] { return std::normal_distribution<float>(0, deviation)(random); });
    return values;
  };
  const std::vector<float> x = draw(m * k, 1);
  const std::vector<float> w = draw(n * k, 0.05F);  // [N, K], as models store it
  const std::vector<float> up = draw(m * n, 1);
  const tilemul::ConstView full = tilemul::view(w, {n, k}).transposed();

  const auto path = std::filesystem::temp_directory_path() /
                    ("layer" + std::to_string(std::random_device()()) + ".packed");
  tilemul::pack(tilemul::quantize(full, "int4", {.group_size = 32})).save(path);
  const tilemul::Packed weights = tilemul::Packed::load(path);
  std::filesystem::remove(path);

  tilemul::Options options{.post_ops = {tilemul::silu(), tilemul::mul(tilemul::view(up, {m, n}))}};
  std::vector<float> wanted(m * n);
  tilemul::matmul(tilemul::view(x, {m, k}), full, tilemul::view(wanted, {m, n}), options);
  std::vector<float> y(m * n);
  options.precision = tilemul::Precision::int8;
  tilemul::matmul(tilemul::view(x, {m, k}), weights, tilemul::view(y, {m, n}), options);

  double error = 0;
  double size = 0;
  for (std::size_t index = 0; index < y.size(); ++index) {
    error = std::hypot(error, y[index] - wanted[index]);
    size = std::hypot(size, wanted[index]);
  }
  std::cout << 8.0 * static_cast<double>(weights.size_bytes()) / (n * k) << " bits per weight, "
            << 100 * error / size << "% error\n";
  return error < 0.15 * size ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
