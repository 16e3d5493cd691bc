// The tile API's own conversions equal the library's scalar reference.
#include "tilemul/tile/elements.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "format/scalar.hpp"
#include "format/traits.hpp"

namespace tilemul::test {
namespace {

testing::AssertionResult same_number(double got, double wanted) {
  if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return testing::AssertionSuccess();
  return testing::AssertionFailure() << got << ", not " << wanted;
}

template <class T>
void expect_same_codec(Type type) {
  using Format = tile::FormatOf<T>;
  for (std::uint32_t code = 0; code < 1U << traits(type).bits; ++code)
    ASSERT_TRUE(same_number(Format::decode(code), decode(type, code))) << code;
  // Every tie has at most 12 bits of fraction.
  for (std::uint32_t top = 0; top < 1U << 20U; ++top) {
    const auto value = tile::bits_as<float>((top << 12U) + (top % 3) - 1);
    for (const float tried : {value, tile::bits_as<float>(top << 12U)}) {
      ASSERT_TRUE(same_number(Format::decode(Format::encode(tried, false)),
                              decode(type, encode(type, tried))))
          << tried;
    }
  }
}

TEST(TileCodecs, EqualTheReference) {
  expect_same_codec<Float16>(Type::f16);
  expect_same_codec<BFloat16>(Type::bf16);
  expect_same_codec<tile::E4m3>(Type::e4m3);
  expect_same_codec<tile::E5m2>(Type::e5m2);
}

TEST(TileCodecs, SaturateBytesAndRoundTf32Away) {
  EXPECT_EQ(tile::value_of(tile::element_of<tile::E4m3>(1e9F)), 448);
  EXPECT_EQ(tile::value_of(tile::element_of<tile::E5m2>(-HUGE_VALF)), -57'344);
  EXPECT_EQ(tile::element_of<std::int8_t>(-300), -128);
  EXPECT_EQ(tile::element_of<std::uint8_t>(300), 255);
  EXPECT_EQ(tile::value_of(tile::element_of<tile::Tf32>(1 + 0x1p-11F)), 1 + 0x1p-10F);
  EXPECT_TRUE(
      std::isnan(tile::value_of(tile::element_of<tile::Tf32>(tile::bits_as<float>(0x7F80'0001)))));
}

}  // namespace
}  // namespace tilemul::test
