// A linear layer, y = x W' + bias, three ways. All three give the same bits.
#include <cmath>
#include <iostream>
#include <tilemul/tilemul.hpp>
#include <vector>

int main() try {
  constexpr std::size_t tokens = 5;
  constexpr std::size_t inputs = 300;
  constexpr std::size_t outputs = 70;
  std::vector<float> x(tokens * inputs);
  std::vector<tilemul::BFloat16> w(outputs * inputs);
  const std::vector<float> bias(outputs, 0.5F);
  float angle = 0;
  for (float& value : x) value = std::sin(++angle);
  for (tilemul::BFloat16& value : w) value = tilemul::to_bfloat16(std::cos(++angle));

  const auto input = tilemul::view(x, {tokens, inputs});
  const auto weights = tilemul::view(w, {outputs, inputs}).transposed();
  const tilemul::Options options{.bias = tilemul::view(bias, {outputs})};

  // As the data lies.
  std::vector<float> plain(tokens * outputs);
  tilemul::matmul(input, weights, tilemul::view(plain, {tokens, outputs}), options);

  // With constant weights packed once; they stay in bf16.
  const tilemul::Packed packed = tilemul::pack(weights);
  std::vector<float> fast(tokens * outputs);
  tilemul::matmul(input, packed, tilemul::view(fast, {tokens, outputs}), options);

  // Planned once, then run on any buffers of the same layout.
  std::vector<float> planned(tokens * outputs);
  const tilemul::Plan plan(input, packed, tilemul::view(planned, {tokens, outputs}), options);
  plan.run({.a = x.data(), .b = packed.data(), .c = planned.data(), .bias = bias.data()});

  const bool same = plain == fast && fast == planned;
  std::cout << "y[0][0] = " << plain[0] << (same ? ", the same" : ", DIFFERENT") << " three ways\n";
  return same ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
