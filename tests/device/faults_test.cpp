// Kinds of fault that other matrix libraries have shipped, on the device.
#include <cmath>

#include "device/device.hpp"

namespace tilemul::test {
namespace {

Tensor all(double value, Type type, const Dims& shape) { return Tensor(type, shape).fill(value); }

void require_all(const Tensor& c, double value) {
  for (const double element : c.values()) {
    TILEMUL_REQUIRE(element == value || (std::isnan(element) && std::isnan(value)),
                    text(element, ", not ", value));
  }
}

void require_sum(const ConstView& a, const ConstView& b, Type type, double value,
                 const Options& options = {}) {
  const Tensor c(type, result_shape(a.shape(), b.shape()));
  multiply_on_gpu(a, b, c, options);
  require_all(c, value);
}

TILEMUL_CASE(faults_of_integers) {
  require_sum(all(255, Type::u8, {1, 2}).view(), all(127, Type::i8, {2, 1}).view(), Type::i32,
              64'770);
  require_sum(all(-128, Type::i8, {1, 16}).view(), all(-128, Type::i8, {16, 1}).view(), Type::i32,
              262'144);
  require_sum(all(127, Type::i8, {1, 1041}).view(), all(127, Type::i8, {1041, 1}).view(), Type::i32,
              16'790'289);
  const Tensor high = all(255, Type::u8, {1, 40'000});
  for (const int workers : {1, 3}) {
    require_sum(high.view(), high.view().transposed(), Type::f64, 255.0 * 255 * 40'000,
                {.threads = workers});
    require_sum(high.view(), high.view().transposed(), Type::i32, INT32_MAX, {.threads = workers});
  }
}

TILEMUL_CASE(faults_of_zero_points) {
  const Tensor c(Type::i32, {1, 2});
  multiply_on_gpu(
      Quantized(Tensor(Type::u8, {1, 3}).fill({0, 255, 200}).view(), {.zero_point = 255}),
      Quantized(Tensor(Type::i8, {3, 2}).fill({127, -128, 5, 0, -128, 127}).view(),
                {.zero_point = -128}),
      c);
  TILEMUL_REQUIRE(c.values() == std::vector<double>({-65'025, -14'025}), "");
  const Tensor d(Type::i32, {2, 2});
  multiply_on_gpu(Quantized(Tensor(Type::u8, {2, 2}).fill({12, 7, 20, 25}).view(),
                            {.zero_point = Tensor(Type::u8, {2, 1}).fill({10, 20}).view()}),
                  Tensor(Type::i8, {2, 2}).fill({1, 2, 3, 4}).view(), d);
  TILEMUL_REQUIRE(d.values() == std::vector<double>({-7, -8, 15, 20}), "");
  // -263 has nine bits, one more than bf16.
  require_sum(all(1, Type::bf16, {1, 16}).view(),
              Quantized(all(-8, Type::i4, {16, 1}).view(), {.zero_point = 255}), Type::f32,
              -263 * 16);
}

TILEMUL_CASE(faults_of_quantizing_the_largest_float) {
  require_sum(all(0x1.FFFFFEp127, Type::f32, {1, 1}).view(), all(1, Type::i8, {1, 1}).view(),
              Type::f32, 0x1.FFFFFCp127, {.precision = Precision::int8});
}

TILEMUL_CASE(faults_of_offsets_past_2_to_31) {
  constexpr Index far = Index{1} << 30;
  const auto memory = device_memory((2 * far) + 4096);
  const std::vector<Float16> ones(64, to_float16(1));
  // The three tensors share the region, each in its own part of every row.
  for (Index row = 0; row < 3; ++row) copy_bytes(memory.get() + (row * far), ones.data(), 128);
  const auto require_product = [&](const Dims& a, const Dims& b, const Dims& c, const Dims& strides,
                                   float sum) {
    matmul(ConstView(memory.get(), Type::f16, a, ByteStrides(strides)),
           ConstView(memory.get(), Type::f16, b, ByteStrides(strides)),
           View(memory.get() + 1024, Type::f16, c, ByteStrides(strides)), {.device = gpu});
    Float16 last{};
    copy_bytes(&last, memory.get() + 1024 + (2 * far), sizeof last);
    TILEMUL_REQUIRE(to_float(last) == sum, text(to_float(last)));
  };
  require_product({3, 3}, {3, 8}, {3, 8}, {far, 2}, 3);
  require_product({3, 8, 8}, {3, 8, 8}, {3, 8, 8}, {far, 16, 2}, 8);
}

TILEMUL_CASE(large_batch_of_65537) {
  const Tensor a = all(1, Type::f16, {65'537, 1, 8});
  require_sum(a.view(), a.view().transposed(), Type::f32, 8);
}

TILEMUL_CASE(large_sum_keeps_growing) {
  const Tensor a = all(1, Type::f32, {1, Index{1} << 25});
  require_sum(a.view(), a.view().transposed(), Type::f32, 0x1p25, {.threads = 1});
  require_sum(a.view(), a.view().transposed(), Type::f32, 0x1p25);
}

TILEMUL_CASE(faults_of_empty_sizes) {
  const Tensor c = all(3, Type::f32, {2, 3});
  multiply_on_gpu(Tensor(Type::f32, {2, 0}).view(), Tensor(Type::f32, {0, 3}).view(), c,
                  {.beta = 2, .bias = all(1, Type::f32, {3}).view()});
  require_all(c, 7);
  matmul(ConstView(nullptr, Type::f16, {0, 4}), all(1, Type::f16, {4, 3}).view(),
         View(c.view().data(), Type::f32, {0, 3}), {.device = gpu});
  require_all(c, 7);
}

TILEMUL_CASE(faults_of_nans) {
  // A new tensor is full of NaN, which beta = 0 must not read.
  for (const Index k : {5, 1000}) {
    require_sum(all(1, Type::f16, {17, k}).view(), all(1, Type::f16, {k, 19}).view(), Type::f32,
                real(k), {.schedule = Schedule::split_k, .threads = 4});
  }
  for (const Index m : {1, 7, 64, 513}) {
    require_sum(all(0, Type::bf16, {m, 1}).view(), all(HUGE_VAL, Type::bf16, {1, 2}).view(),
                Type::f32, std::nan(""));
  }
  const Tensor odd_rows = Tensor(Type::bf16, {32, 33}, {{80, 2}, Guard::before}).fill([](Index at) {
    return at / 33 % 2 == 1 ? std::nan("") : 1;
  });
  TILEMUL_REQUIRE_EMPTY(difference_on_gpu(odd_rows.view(), all(1, Type::bf16, {33, 32}).view(),
                                          Tensor(Type::f32, {32, 32})));
  constexpr std::uint32_t signalling = 0x7F80'0001;
  alignas(16) const std::array bits{signalling};
  require_sum(ConstView(bits.data(), Type::f32, {1, 1}), all(1, Type::f32, {1, 1}).view(),
              Type::f32, std::nan(""), {.precision = Precision::tf32});
  // The padding past K must not meet a scale.
  const Tensor scales = Tensor(Type::f32, {2, 1}).fill({1, HUGE_VAL});
  require_sum(
      all(1, Type::f16, {1, 20}).view(),
      Quantized(all(1, Type::i4, {20, 1}).view(), {.scale = scales.view(), .block = {16, 1}}),
      Type::f32, HUGE_VAL);
}

TILEMUL_CASE(faults_of_precision) {
  require_sum(all(1, Type::f16, {10, 2050}).view(), all(1, Type::f16, {2050, 1}).view(), Type::f16,
              2050);
  const Tensor fine = all(1 + 0x1p-20, Type::f32, {4, 1});
  require_sum(fine.view(), all(1, Type::f32, {1, 4}).view(), Type::f32, 1 + 0x1p-20);
  require_sum(fine.view(), all(1, Type::f32, {1, 4}).view(), Type::f32, 1,
              {.precision = Precision::tf32});
  require_sum(all(1 + 0x1p-11, Type::f32, {1, 1}).view(), all(1, Type::f32, {1, 1}).view(),
              Type::f32, 1 + 0x1p-10, {.precision = Precision::tf32});
  require_sum(all(0x1p-140, Type::f32, {3, 256}).view(), all(1, Type::f32, {256, 3}).view(),
              Type::f32, 0x1p-132);
  const Tensor halves =
      Tensor(Type::f16, {1, 8192}).fill([](Index at) { return at < 4096 ? 256 : -256; });
  require_sum(halves.view(), all(1, Type::f16, {8192, 1}).view(), Type::f16, 1,
              {.bias = all(1, Type::f16, {1}).view(), .schedule = Schedule::split_k, .threads = 8});
}

TILEMUL_CASE(faults_of_odd_worker_counts) {
  Random random(1);
  const auto small = [&](Index) { return real(between(random, -3, 3)); };
  for (const Index k : {192, 1000, 4097}) {
    const Tensor a = Tensor(Type::bf16, {129, k}).fill(small);
    const Tensor b = Tensor(Type::bf16, {k, 257}).fill(small);
    const Tensor expected(Type::f32, {129, 257});
    matmul(a.view(), b.view(), expected);
    for (const int workers : {1, 2, 3, 7, 82, 132}) {
      const Tensor c(Type::f32, {129, 257});
      const std::string plan = multiply_on_gpu(
          a.view(), b.view(), c, {.schedule = Schedule::stream_k, .threads = workers});
      TILEMUL_REQUIRE(c.difference_from(expected).empty(), plan);
    }
  }
}

TILEMUL_CASE(faults_of_double_rounding) {
  const Tensor one = all(1, Type::f32, {1, 1});
  require_sum(one.view(), all(1.31640625, Type::f32, {1, 1}).view(), Type::e4m3, 1.375);
  require_sum(one.view(), all(465, Type::f32, {1, 1}).view(), Type::e4m3, 448);
  for (const auto& [value, rounded] : {std::pair{464.0, 448.0}, {465.0, std::nan("")}}) {
    require_sum(one.view(), all(value, Type::f32, {1, 1}).view(), Type::e4m3, rounded,
                {.saturate = false});
  }
}

TILEMUL_CASE(faults_of_edges) {
  // Each tensor has an allocation of just its size.
  for (const Index k : {1, 7, 9, 33}) {
    for (Index m = 1; m <= 17; ++m) {
      for (const Type type : {Type::f16, Type::i8}) {
        require_sum(all(1, type, {m, k}).view(), all(1, type, {k, 18 - m}).view(), Type::f32,
                    real(k));
      }
    }
  }
}

TILEMUL_CASE(faults_of_misalignment_and_strides) {
  Random random(1);
  const Tensor a = Tensor(Type::f32, {5, 40}).randomize(random);
  const Tensor row = Tensor(Type::f32, {1, 9}).randomize(random);
  const auto product_with = [&](const Arrangement& arrangement) {
    const Tensor b = Tensor(Type::f32, {40, 9}, arrangement).fill([&](Index at) {
      return row.values()[at % 9];
    });
    const Tensor c(Type::f32, {5, 9});
    multiply_on_gpu(a.view(), b.view(), c, {.determinism = Determinism::invariant});
    return c.values();
  };
  const std::vector<double> usual = product_with({});
  for (const Index offset : {1, 2, 3})
    TILEMUL_REQUIRE(product_with({.misalignment = offset}) == usual, text("offset ", offset));
  for (const Dims& strides : {Dims{0, 4}, Dims{-36, -4}})
    TILEMUL_REQUIRE(product_with({.strides = strides}) == usual, text(strides));
}

TILEMUL_CASE(faults_of_bits_that_change_with_the_batch) {
  Random random(1);
  const Tensor row = Tensor(Type::bf16, {1, 300}).randomize(random);
  const Tensor b = Tensor(Type::bf16, {300, 9}).randomize(random);
  const auto last_row = [&, values = row.values()](Index items, Index m, const ConstView& weights) {
    const Tensor a =
        Tensor(Type::bf16, {items, m, 300}).fill([&](Index at) { return values[at % 300]; });
    const Tensor c(Type::f32, {items, m, 9});
    multiply_on_gpu(a.view(), weights, c, {.determinism = Determinism::invariant});
    const std::vector<double> all_rows = c.values();
    return std::vector(all_rows.end() - 9, all_rows.end());
  };
  const std::vector<double> alone = last_row(1, 1, b.view());
  const ConstView repeated(b.view().data(), Type::bf16, {3, 300, 9}, {0, 9, 1});
  for (const Index m : {2, 7, 64, 513}) {
    TILEMUL_REQUIRE(last_row(3, m, repeated) == alone, text(m, " rows"));
    TILEMUL_REQUIRE(last_row(1, m, pack(b.view())) == alone, text(m, " rows, packed"));
  }
}

TILEMUL_CASE(faults_of_overlap) {
  const Tensor host = Tensor(Type::f32, {2, 2}).fill({1, 2, 4, 5});
  const Mirror square(host.view());
  TILEMUL_REQUIRE_REFUSAL(matmul(square.view(), square.view(), square.view(), {.device = gpu}),
                          "shares memory");
  TILEMUL_REQUIRE_REFUSAL(matmul(host.view(), host.view(),
                                 View(square.data(), Type::f32, {2, 2}, {0, 1}), {.device = gpu}),
                          "overlaps itself");
}

TILEMUL_CASE(faults_of_dirty_padding) {
  for (const Layout layout : {Layout::nz, Layout::zn}) {
    const Tensor bytes(Type::u8, {storage_bytes(Type::f16, {2, 19, 21}, layout)});
    const Tensor expected = bytes.clone();
    const Tensor a = all(1, Type::f16, {2, 19, 3});
    const Tensor b = all(1, Type::f16, {3, 21});
    matmul(a.view(), b.view(), View(expected.view().data(), Type::f16, {2, 19, 21}, layout));
    multiply_on_gpu(a.view(), b.view(), View(bytes.view().data(), Type::f16, {2, 19, 21}, layout));
    TILEMUL_REQUIRE_EMPTY(bytes.difference_from(expected));
  }
}

}  // namespace
}  // namespace tilemul::test
