// Scalar conversions, and the names of types.
#include "format/scalar.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

namespace tilemul {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

TEST(Scalar, KnownCodes) {
  EXPECT_EQ(to_float(Float16{0x3C00}), 1);
  EXPECT_EQ(to_float(Float16{0x7BFF}), 65504);
  EXPECT_EQ(to_float(Float16{0x8001}), -0x1p-24);
  EXPECT_EQ(to_float(Float16{0xFC00}), -infinity);
  EXPECT_EQ(to_float(BFloat16{0x3FC0}), 1.5);
  EXPECT_EQ(decode(Type::bf16, 0x0001), 0x1p-133);
  EXPECT_TRUE(std::isnan(to_float(to_float16(std::nan("")))));
}

TEST(Scalar, RoundsOnceToNearestEven) {
  EXPECT_EQ(to_float16(2049).bits, to_float16(2048).bits);
  EXPECT_EQ(to_float16(2051).bits, to_float16(2052).bits);
  EXPECT_EQ(to_float16(2049 + 0x1p-30).bits, to_float16(2050).bits);
  EXPECT_EQ(to_float16(65519.99).bits, 0x7BFF);
  EXPECT_EQ(to_float16(65520).bits, 0x7C00);
  EXPECT_EQ(to_float16(0x1p-25).bits, 0);
  EXPECT_EQ(to_float16(0x1.8p-24).bits, 2);
  EXPECT_EQ(to_bfloat16(1 + 0x1p-8 + 0x1p-40).bits, 0x3F81);
}

TEST(Scalar, EveryCodeRoundTrips) {
  for (const Type type : {Type::f16, Type::bf16}) {
    for (std::uint32_t code = 0; code < 65'536; ++code) {
      if (std::isnan(decode(type, code))) continue;
      ASSERT_EQ(encode(type, decode(type, code)), code);
    }
  }
}

TEST(Scalar, TheSameRoutineAgreesWithTheHardwareOnF32) {
  std::mt19937_64 random(1);
  for (int exponent = -160; exponent < 127; ++exponent) {
    const double value = std::ldexp(std::uniform_real_distribution(-2.0, 2.0)(random), exponent);
    ASSERT_EQ(decode(Type::f32, encode(Type::f32, value)), static_cast<float>(value));
  }
}

TEST(Scalar, Tf32TiesGoAwayFromZero) {
  EXPECT_EQ(round_to_tf32(1 + 0x1p-11F), 1 + 0x1p-10F);
  EXPECT_EQ(round_to_tf32(-1 - 0x1p-11F), -1 - 0x1p-10F);
  EXPECT_EQ(round_to_tf32(1 + 0x1p-11F - 0x1p-23F), 1);
}

TEST(TypeNames, ShortAndLongSpellingsInAnyCase) {
  EXPECT_EQ(parse_type("BFloat16"), Type::bf16);
  EXPECT_EQ(parse_type("F16"), Type::f16);
  EXPECT_EQ(parse_type("float64"), Type::f64);
  EXPECT_THROW(parse_type(""), Error);
  EXPECT_THROW(parse_type("f17"), Error);
}

}  // namespace
}  // namespace tilemul
