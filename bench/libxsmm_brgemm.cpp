// `Brgemm` against libxsmm's batch-reduce kernels, on f32 blocks that lie a stride apart.
#include <cmath>
#include <random>
#include <sstream>
#include <tilemul/brgemm.hpp>

#include "buffer.hpp"
#include "compare.hpp"

// After the standard headers, which it breaks by undefining a macro of theirs.
#include <libxsmm.h>

namespace {

/// Our speed over libxsmm's.
double ratio_for(int side, int count, float beta) {
  const int size = side * side;
  const int stride = size * static_cast<int>(sizeof(float));
  const auto memory = bench::allocate(static_cast<std::size_t>(stride) * ((2 * count) + 2));
  auto* const a = reinterpret_cast<float*>(memory.get());
  float* const b = a + (count * size);
  float* const ours = b + (count * size);
  float* const theirs = ours + size;
  std::mt19937 random(1);
  std::generate(a, ours, [&] { return std::normal_distribution<float>()(random); });
  std::fill_n(ours, 2 * size, 0.0F);

  const tilemul::View block(nullptr, tilemul::Type::f32, {side, side});
  const tilemul::Brgemm kernel(block, block, block, {.beta = beta});
  const tilemul::BlockPlaces left = tilemul::at_stride(a, stride);
  const tilemul::BlockPlaces right = tilemul::at_stride(b, stride);

  // It is column-major, so it computes the transpose: B comes first.
  constexpr libxsmm_datatype f32 = LIBXSMM_DATATYPE_F32;
  const libxsmm_gemmfunction peer = libxsmm_dispatch_brgemm(
      libxsmm_create_gemm_shape(side, side, side, side, side, side, f32, f32, f32, f32),
      beta == 0 ? LIBXSMM_GEMM_FLAG_BETA_0 : LIBXSMM_GEMM_FLAG_NONE, LIBXSMM_GEMM_PREFETCH_NONE,
      libxsmm_create_gemm_batch_reduce_config(LIBXSMM_GEMM_BATCH_REDUCE_STRIDE, stride, stride, 0));
  unsigned long long blocks = count;
  libxsmm_gemm_param arguments{};
  arguments.a.primary = b;
  arguments.b.primary = a;
  arguments.c.primary = theirs;
  arguments.op.tertiary = &blocks;

  kernel.run(count, left, right, ours);
  peer(&arguments);
  if (!std::equal(ours, theirs, theirs, [](float x, float y) { return std::fabs(x - y) < 1e-3F; }))
    return 0;
  const int repeats = (4'000'000 / (count * size * side)) + 1;
  const std::vector<double> seconds =
      bench::best_seconds({[&] {
                             for (int turn = 0; turn < repeats; ++turn)
                               kernel.run(count, left, right, ours);
                           },
                           [&] {
                             for (int turn = 0; turn < repeats; ++turn) peer(&arguments);
                           }},
                          101);
  return seconds[1] / seconds[0];
}

}  // namespace

int main() {
  bench::start_table("Batch-reduce against libxsmm",
                     "Our speed over that of libxsmm " LIBXSMM_VERSION
                     ", on one thread, with beta = 1. The best of 101 turns each.");
  double logarithms = 0;
  int cases = 0;
  for (const int side : {16, 24, 32, 48, 64}) {
    for (const int count : {1, 4, 16}) {
      const double ratio = ratio_for(side, count, 1);
      std::ostringstream name;
      name << count << " of " << side << "×" << side << "×" << side;
      bench::report_at_least(name.str(), ratio, 0.95);
      logarithms += std::log(ratio);
      ++cases;
    }
  }
  bench::report_at_least("Geometric mean", std::exp(logarithms / cases), 0.95);
}
