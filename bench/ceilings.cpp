// Measures what no library can beat on this machine: the rate of f32 FMAs and of reading memory.
// It is compiled for the machine that runs it, and prints "GFLOP/s GB/s".
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <iostream>

#include "buffer.hpp"
#include "tilemul/executor.hpp"

namespace {

#ifdef __AVX512F__
constexpr std::size_t vector_bytes = 64;
#elif defined(__AVX__)
constexpr std::size_t vector_bytes = 32;
#else
constexpr std::size_t vector_bytes = 16;
#endif
using Vector = float __attribute__((vector_size(vector_bytes)));

constexpr int chains = 12;
constexpr int fma_rounds = 2'000'000;
// Several streams keep more reads in flight than one does.
constexpr std::size_t streams = 4;
// Far more than any last-level cache.
constexpr std::size_t read_bytes = std::size_t{1} << 30U;

volatile float sink = 1;

void multiply_add() {
  const Vector factor = Vector{} + (sink * 1e-6F);
  Vector sums[chains];
  for (int chain = 0; chain < chains; ++chain) sums[chain] = factor * static_cast<float>(chain);
  for (int round = 0; round < fma_rounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = (sum * factor) + factor;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  if (total[0] < 0) sink = total[0];
}

void read(const Vector* data, std::size_t count) {
  Vector sums[streams] = {};
  for (std::size_t index = 0; index < count / streams; ++index) {
#pragma GCC unroll 4
    for (std::size_t stream = 0; stream < streams; ++stream) {
      sums[stream] += data[(stream * (count / streams)) + index];
    }
  }
  if (const float total = (sums[0] + sums[1] + sums[2] + sums[3])[0]; total < 0) sink = total;
}

/// The best of many short tries, since noise only ever slows one down.
double best_seconds(int tries, int threads, tilemul::Task task) {
  double best = 1e9;
  for (; tries > 0; --tries) {
    const auto start = std::chrono::steady_clock::now();
    tilemul::pool_executor().run(threads, task);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    best = std::min(best, took.count());
  }
  return best;
}

}  // namespace

int main() try {
  const int threads = tilemul::num_threads();
  const double flops = 2.0 * threads * fma_rounds * chains * vector_bytes / sizeof(float);
  const double fma_seconds = best_seconds(100, threads, [](int) { multiply_add(); });

  const bench::Buffer memory = bench::allocate(read_bytes);
  const std::size_t count = read_bytes / vector_bytes / threads;
  const auto part = [&](int thread) {
    return reinterpret_cast<Vector*>(memory.get()) + (thread * count);
  };
  best_seconds(1, threads, [&](int thread) { std::fill_n(part(thread), count, Vector{}); });
  const double read_seconds =
      best_seconds(15, threads, [&](int thread) { read(part(thread), count); });
  std::cout << flops / fma_seconds / 1e9 << ' ' << read_bytes / read_seconds / 1e9 << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
