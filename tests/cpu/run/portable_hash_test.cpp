// Under `portable`, a fixed set of products has one hash on every kernel of every architecture.
#include <gtest/gtest.h>

#include "format/packed_format.hpp"
#include "reference/reference.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

/// It changes only if the numerics or the packed format do, which are both contracts.
constexpr std::uint64_t the_hash = 5'251'854'684'302'758'786;

/// From the generator's raw output, which unlike any distribution is the same everywhere.
Tensor fixed(Random& random, Type type, const Dims& shape, const Arrangement& arrangement = {}) {
  return Tensor(type, shape, arrangement).fill([&](Index) {
    const auto whole = static_cast<double>(between(random, -128, 255));
    if (is_integer(type)) return whole;
    const double fraction = static_cast<double>(random() >> 24U) * 0x1p-40;
    return std::ldexp(whole + fraction, static_cast<int>(between(random, -9, -5)));
  });
}

template <class Multiply>
std::uint64_t hash_of_products(const Multiply& multiply) {
  Random random(1);
  std::vector<std::uint64_t> hashes;
  const auto add = [&](const ConstView& a, const ConstView& b, Type type,
                       const Options& options = {}) {
    const Tensor c(type, result_shape(a.shape(), b.shape()));
    multiply(a, b, c, options);
    std::vector<double> values = c.values();
    // The sign of a zero is exempt.
    for (double& value : values) value += 0.0;
    hashes.push_back(checksum(std::as_bytes(std::span(values))));
  };
  for (const Index m : {1, 5, 37}) {
    const Dims left{m, 531};
    const Dims right{531, 70};
    for (const Type type : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::e4m3, Type::e5m2,
                            Type::hif8, Type::e2m1, Type::i8, Type::u8, Type::i4, Type::u4}) {
      const Tensor a = fixed(random, type, left);
      const Packed b = pack(fixed(random, type, right));
      hashes.push_back(checksum({static_cast<const std::byte*>(b.data()), b.size_bytes()}));
      add(a, b, accumulator_of(type, type));
      add(a, fixed(random, type, right, column_major(type, right)), result_type(type, type));
    }
    const Tensor a = fixed(random, Type::f32, left);
    const Tensor b = fixed(random, Type::f32, right);
    const Tensor bias = fixed(random, Type::f32, {70});
    const Tensor codes = fixed(random, Type::u8, left);
    add(a, b, Type::f32,
        {.alpha = 0.01,
         .bias = bias.view(),
         .post_ops = {gelu(), silu()},
         .precision = Precision::tf32});
    add(Quantized(codes, {.scale = 0.1, .zero_point = 3}), pack(quantize(b, "int8")), Type::bf16);
    for (const char* format : {"int8", "int4", "mxfp4", "nvfp4"})
      add(a, pack(quantize(b, format)), Type::f32);
    for (const char* format : {"int8", "u4"})
      add(a, pack(quantize(b, format)), Type::f16, {.precision = Precision::int8});
  }
  const Tensor deep = fixed(random, Type::f32, {2, 33'000});
  add(deep, deep.view().transposed(), Type::f32, {.schedule = Schedule::stream_k, .threads = 3});
  return checksum(std::as_bytes(std::span(hashes)));
}

TEST(PortableHash, IsThatOfTheReference) {
  EXPECT_EQ(hash_of_products(reference::matmul), the_hash);
}

using PortableHashes = OnEachIsa;

TEST_P(PortableHashes, AreOne) { EXPECT_EQ(hash_of_products(multiply), the_hash); }

TILEMUL_ON_EACH_ISA(PortableHashes, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
