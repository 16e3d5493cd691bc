// Products drawn at random over types, scales, layouts, batches, epilogues and schedules.
#include "device/device.hpp"
#include "format/matrix.hpp"

namespace tilemul::test {
namespace {

void draw_gpu_scheduling(Random& random, Options& options) {
  options.schedule = one_of(random, {Schedule::automatic, Schedule::data_parallel,
                                     Schedule::split_k, Schedule::stream_k});
  options.threads = static_cast<int>(between(random, 0, one_of<Index>(random, {1, 3, 8, 132})));
  options.device = gpu;
}

Type any_gpu_operand_type(Random& random, bool integer) {
  return !integer && one_in(random, 3) ? one_of(random, {Type::f16, Type::bf16})
                                       : any_operand_type(random, integer);
}

/// From the device's memory, or now and then from the host's.
std::string multiply_anywhere(Random& random, const ConstView& a, const ConstView& b, const View& c,
                              const Options& options) {
  if (!one_in(random, 4)) return multiply_on_gpu(a, b, c, options);
  matmul(a, b, c, options);
  return "from the host; " + Plan(a, b, c, options).summary();
}

bool has_groups(const ConstView& operand) {
  const Quantization given = operand.quantization();
  return std::ranges::any_of(
      std::array{given.scale.tensor(), given.zero_point.tensor()},
      [](const ConstView* side) { return side != nullptr && side->shape()[side->rank() - 2] > 1; });
}

/// No sum rounds, so the whole result must equal the reference's, whatever the order.
std::string check_exact(Random& random, Sizes sizes, const Dims& batch) {
  const bool integers = one_in(random, 3);
  const bool has_full_range = integers && !one_in(random, 3);
  const bool quantizes = has_full_range && one_in(random, 3);
  Drawer drawer(random, !has_full_range);
  const Type a_type = quantizes ? one_of(random, {Type::f32, Type::bf16, Type::f64})
                                : any_gpu_operand_type(random, integers);
  const auto a = drawer.operand(a_type, broadcastable(random, batch, sizes.m, sizes.k), -1);
  const auto b = drawer.operand(any_gpu_operand_type(random, integers),
                                broadcastable(random, batch, sizes.k, sizes.n), -2);
  const bool rounds = quantizes ? a.plain.is_quantized() || has_groups(b.plain)
                                : refuses_i32_bias(a.plain, b.plain);
  if (has_full_range && rounds) return "";
  const Tensor c = any_tensor(random, any_output_type(random),
                              result_shape(a.plain.shape(), b.plain.shape()), true);
  Options options;
  if (!integers && one_in(random, 4)) options.precision = Precision::tf32;
  if (quantizes) options.precision = Precision::int8;
  if (!one_in(random, 4)) drawer.draw_epilogue(c, options);
  if (options.bias && options.bias->type() == Type::i32 && refuses_i32_bias(a.plain, b.plain))
    options.bias.reset();
  draw_gpu_scheduling(random, options);
  options.determinism =
      one_of(random, {Determinism::repeatable, Determinism::repeatable, Determinism::invariant});
  const auto multiply = [&](const View& target) {
    return multiply_anywhere(random, a.laid_out, b.laid_out, target, options);
  };
  return what_is_wrong(random, a, b, c, options, multiply);
}

/// Any values: within the error bound, and under `invariant` the same bits in another layout, under
/// another schedule and with fewer rows.
std::string check_rounded(Random& random, Sizes sizes) {
  Drawer drawer(random);
  const bool quantizes = one_in(random, 6);
  const Tensor floats =
      any_tensor(random, one_of(random, {Type::f16, Type::bf16, Type::f32}), {sizes.m, sizes.k});
  const bool a_is_plain = quantizes || !one_in(random, 3);
  const auto a = a_is_plain
                     ? Drawer::Operand{floats.view(), drawer.in_any_layout(floats.view())}
                     : drawer.operand(any_gpu_operand_type(random, false), {sizes.m, sizes.k}, -1);
  const auto b = drawer.operand(any_gpu_operand_type(random, quantizes), {sizes.k, sizes.n}, -2);
  Options options{.alpha = 0.3, .determinism = Determinism::invariant};
  if (one_in(random, 4)) options.precision = Precision::tf32;
  if (quantizes) options.precision = Precision::int8;
  draw_gpu_scheduling(random, options);
  const Tensor first(one_of(random, {Type::f32, Type::f64}), {sizes.m, sizes.n});
  const std::string plan = text(describe_view(a.laid_out), describe_view(b.laid_out),
                                multiply_on_gpu(a.laid_out, b.laid_out, first, options));
  if (const CheckReport report = check(first.view(), a.plain, b.plain, options); !report)
    return report.summary() + plan;

  draw_gpu_scheduling(random, options);
  const Index rows = a_is_plain ? between(random, 1, sizes.m) : sizes.m;
  const auto top = [&](const View& view) {
    return View(view.data(), view.type(), {rows, view.shape()[1]},
                ByteStrides(view.byte_strides()));
  };
  const Tensor second = any_tensor(random, first.view().type(), {rows, sizes.n}, true);
  const std::string other =
      multiply_anywhere(random, a_is_plain ? top(floats) : a.plain, b.plain, second, options);
  return second.values() == values_of(top(first))
             ? ""
             : text("the bits changed: ", plan, "; then ", other);
}

TILEMUL_CASE(random_shallow_products) {
  TILEMUL_REQUIRE_EMPTY(first_wrong_product(8, [](Random& random) {
    const auto k =
        one_of<Index>(random, {16, 32, 64, between(random, 0, 70), between(random, 0, 70)});
    return check_exact(random, any_sizes(random, k, 200'000), {});
  }));
}

TILEMUL_CASE(random_products_around_chunk_borders) {
  TILEMUL_REQUIRE_EMPTY(first_wrong_product(4, [](Random& random) {
    const auto k = one_of<Index>(random, {255, 256, 257, 512, 544, between(random, 258, 1500)});
    return check_exact(random, any_sizes(random, k, 1'000'000), {});
  }));
}

TILEMUL_CASE(random_products_around_span_borders) {
  TILEMUL_REQUIRE_EMPTY(first_wrong_product(1, [](Random& random) -> std::string {
    if (one_in(random, 2)) return "";
    return check_exact(
        random, any_sizes(random, one_of<Index>(random, {16'384, 16'385, 16'416, 33'024}), 500'000),
        {});
  }));
}

TILEMUL_CASE(random_batches) {
  TILEMUL_REQUIRE_EMPTY(first_wrong_product(3, [](Random& random) {
    Dims batch;
    for (Index axes = between(random, 1, 3); axes > 0; --axes)
      batch.push_back(between(random, one_in(random, 40) ? 0 : 1, 3));
    return check_exact(
        random, any_sizes(random, one_of<Index>(random, {1, 7, 32, 64, 288}), 20'000), batch);
  }));
}

TILEMUL_CASE(random_values_stay_within_the_bound_and_keep_their_bits) {
  TILEMUL_REQUIRE_EMPTY(first_wrong_product(2, [](Random& random) {
    const auto k =
        one_of<Index>(random, {between(random, 1, 70), 64, 160, between(random, 250, 700),
                               one_in(random, 4) ? 33'024 : 256});
    return check_rounded(random, any_sizes(random, k, 1'000'000));
  }));
}

}  // namespace
}  // namespace tilemul::test
