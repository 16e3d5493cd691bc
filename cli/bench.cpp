// `tilemul bench`: the speed of `matmul` on random matrices.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "commands.hpp"
#include "io/array.hpp"
#include "io/operand_spec.hpp"
#include "tilemul/convert.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/packed.hpp"
#include "timing.hpp"

namespace tilemul::cli {
namespace {

/// Uniform in [-1, 1), or for integers over their range, and stored transposed if asked.
io::Array random_matrix(Type type, std::int64_t rows, std::int64_t columns, bool transposed) {
  // A block of twice a prime length is repeated to fill the matrix.
  std::vector<double> values(std::size_t{2} * 10'007);
  std::mt19937_64 random(static_cast<std::uint64_t>(rows));
  const double reach = is_integer(type) ? std::ldexp(1, bits_of(type) - 1) : 1;
  std::ranges::generate(values,
                        [&] { return std::uniform_real_distribution(-reach, reach)(random); });
  const io::OwnedArray block(type, {values.size()});
  convert(view(values, {values.size()}), block.view());

  const io::OwnedArray matrix(type, transposed ? Dims{columns, rows} : Dims{rows, columns});
  for (std::span<std::byte> rest = matrix.bytes(); !rest.empty();) {
    const std::size_t size = std::min(rest.size(), block.bytes().size());
    std::memcpy(rest.data(), block.bytes().data(), size);
    rest = rest.subspan(size);
  }
  io::Array result = matrix.shared();
  if (transposed) result.view = result.view.transposed();
  return result;
}

/// The median over batches of calls, each long enough for the clock.
template <class Call>
double median_seconds(double budget, const Call& call) {
  constexpr double shortest_batch = 1e-3;
  call();
  std::vector<double> samples;
  std::int64_t calls = 1;
  for (double spent = 0; spent < budget || samples.empty();) {
    const double batch = seconds_taken([&] {
      for (std::int64_t index = 0; index < calls; ++index) call();
    });
    spent += batch;
    if (batch < shortest_batch) {
      calls *= 2;
    } else {
      samples.push_back(batch / static_cast<double>(calls));
    }
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace

void bench(const BenchArguments& arguments) {
  if (std::isnan(arguments.seconds) || arguments.seconds <= 0 || arguments.seconds > 3600) {
    io::refuse("--seconds is {}; use a time above 0 and up to 3600", arguments.seconds);
  }
  io::Parameters parameters;
  const Options options = arguments.product.options(parameters);
  const Type a_type = parse_type(arguments.operands.type);
  const Type b_type = parse_type(arguments.operands.b_type.value_or(arguments.operands.type));
  std::vector<Dims> all_sizes(arguments.shapes.size());
  std::ranges::transform(arguments.shapes, all_sizes.begin(), parse_sizes);

  if (!options.device.is_cpu())
    fmt::print("These times include the copies to and from the device.\n");
  fmt::print("{:<22}{:<20}{:>8}{:>12}{:>10}\n", "MxNxK", "types", "workers", "time", "GFLOP/s");
  for (const Dims& sizes : all_sizes) {
    const io::Array a = random_matrix(a_type, sizes[0], sizes[2], arguments.product.transpose_a);
    const io::Array plain =
        random_matrix(b_type, sizes[2], sizes[1], arguments.product.transpose_b);
    const std::optional<Quantized> quantized = arguments.operands.quantize.apply(plain.view);
    const ConstView weights = quantized ? ConstView(*quantized) : plain.view;
    std::optional<Packed> packed;
    if (arguments.operands.packed) packed = pack(weights).to(options.device);
    const ConstView b = packed ? ConstView(*packed) : weights;
    const Type c_type = arguments.product.output_type().value_or(result_type(a.view, b, options));
    const io::OwnedArray c(c_type, {sizes[0], sizes[1]});

    const Plan plan(a.view, b, c.view(), options);
    const double seconds =
        median_seconds(arguments.seconds, [&] { matmul(a.view, b, c.view(), options); });
    fmt::print("{:<22}{:<20}{:>8}{:>12}{:>10.1f}\n", fmt::format("{}", fmt::join(sizes, "x")),
               fmt::format("{} x {} -> {}", name_of(a_type), name_of(b.type()), name_of(c_type)),
               plan.workers(), duration_text(seconds), gflops(a.view, c.view(), seconds));
    if (arguments.verbose) fmt::print("  {}\n", plan.summary());
    static_cast<void>(std::fflush(stdout));
  }
}

}  // namespace tilemul::cli
