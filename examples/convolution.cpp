// A direct 3 x 3 convolution with bias and ReLU, on the batch-reduce kernel. Each row of the output
// is one call: a block for each tap, with the pixels as M, the input channels as K and the output
// channels as N. Nothing is unfolded or copied.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <tilemul/tilemul.hpp>
#include <vector>

namespace {

constexpr int height = 28;
constexpr int width = 30;
constexpr int inputs = 24;
constexpr int outputs = 40;
constexpr int side = 3;

/// [height, width + 2, inputs], with a pixel of zeros at each end of a row.
struct Image {
  std::vector<float> values = std::vector<float>(std::size_t{height} * (width + 2) * inputs);

  [[nodiscard]] static std::size_t offset(int y, int x) {
    return ((std::size_t{width + 2} * y) + x + 1) * inputs;
  }
};

/// `weights` is [side * side, inputs, outputs], and the result [height, width, outputs].
std::vector<float> convolve(const Image& image, const tilemul::Packed& weights,
                            const std::vector<float>& bias) {
  std::vector<float> result(std::size_t{height} * width * outputs);
  const tilemul::ConstView pixels(nullptr, tilemul::Type::f32, {width, inputs});
  const tilemul::View row(nullptr, tilemul::Type::f32, {width, outputs});
  const tilemul::Brgemm kernel(
      pixels, weights, row,
      {.output = row,
       .epilogue = {.bias = tilemul::view(bias, {outputs}), .post_ops = {tilemul::relu()}}});
  std::vector<std::byte> workspace(kernel.workspace_bytes(side * side));
  const std::int64_t tap_bytes = tilemul::ConstView(weights).byte_strides()[0];

  std::vector<const void*> taps;
  for (int y = 0; y < height; ++y) {
    // Taps above and below the image are left out.
    const int first = y == 0 ? 1 : 0;
    taps.clear();
    for (int dy = first; dy < side && y + dy <= height; ++dy) {
      for (int dx = 0; dx < side; ++dx)
        taps.push_back(&image.values[Image::offset(y + dy - 1, dx - 1)]);
    }
    const auto* const first_tap =
        static_cast<const std::byte*>(weights.data()) + (first * side * tap_bytes);
    float* const out = &result[std::size_t{width} * outputs * y];
    kernel.run(std::ssize(taps), tilemul::at_addresses(taps),
               tilemul::at_stride(first_tap, tap_bytes), out, workspace);
    kernel.finish(out, {.c = out, .bias = bias.data()});
  }
  return result;
}

double plain_sum(const Image& image, const std::vector<float>& weights, int y, int x, int channel) {
  double sum = 0;
  for (int tap = 0; tap < side * side; ++tap) {
    const int row = y + (tap / side) - 1;
    for (int input = 0; input < inputs && row >= 0 && row < height; ++input) {
      sum += double{image.values[Image::offset(row, x + (tap % side) - 1) + input]} *
             weights[(((tap * inputs) + input) * outputs) + channel];
    }
  }
  return sum;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  const auto draw = [&] { return std::normal_distribution<float>()(random); };
  Image image;
  for (int y = 0; y < height; ++y)
    std::generate_n(&image.values[Image::offset(y, 0)], width * inputs, draw);
  std::vector<float> weights(std::size_t{side} * side * inputs * outputs);
  std::vector<float> bias(outputs);
  std::ranges::generate(weights, draw);
  std::ranges::generate(bias, draw);

  const std::vector<float> result =
      convolve(image, tilemul::pack(tilemul::view(weights, {side * side, inputs, outputs})), bias);

  int wrong = 0;
  for (int at = 0; at < std::ssize(result); ++at) {
    const int channel = at % outputs;
    const double sum =
        plain_sum(image, weights, at / outputs / width, at / outputs % width, channel);
    wrong += std::fabs(result[at] - std::max(sum + bias[channel], 0.0)) < 1e-4 ? 0 : 1;
  }
  std::printf("%d of %zu outputs differ from plain loops\n", wrong, result.size());
  return wrong == 0 ? 0 : 1;
}
