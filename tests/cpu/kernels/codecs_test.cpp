// The vector decoders and encoders against the scalar ones, on every code and every tie.
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "cpu/ops/convert.hpp"
#include "format/scalar.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

constexpr Index code_count = 65'536;

Tensor every_code(Type type) {
  Tensor codes(type, {1, code_count});
  auto* const data = static_cast<std::uint16_t*>(codes.view().data());
  for (Index code = 0; code < code_count; ++code) data[code] = static_cast<std::uint16_t>(code);
  return codes;
}

/// The midpoint above each code, and its two neighbours in `wide`.
Tensor every_tie(Type narrow, Type wide) {
  return Tensor(wide, {1, 3 * code_count}).fill([&](Index position) {
    const auto code = static_cast<std::uint32_t>(position / 3);
    const double value = decode(narrow, code);
    double next = decode(narrow, (code + 1) % code_count);
    if (std::isinf(next)) next = value + (value - decode(narrow, code - 1));
    const double nudge =
        static_cast<double>((position % 3) - 1) * (wide == Type::f64 ? 0x1p-52 : 0x1p-23);
    return (value + next) / 2 * (1 + nudge);
  });
}

class Codecs : public OnEachIsa {
 protected:
  /// A product with 1 converts.
  static std::string convert(const ConstView& row, Type sums, Type to,
                             const Options& options = {}) {
    const Tensor one = Tensor(sums, {1, 1}).fill(1);
    const Tensor c(to, row.shape());
    multiply(one, row, c, options);
    return c.difference_from(expected_product(one, row, c, options));
  }
};

TEST_P(Codecs, DecodeEveryCode) {
  for (const Type type : {Type::f16, Type::bf16}) {
    for (const Type sums : {Type::f32, Type::f64})
      EXPECT_EQ(convert(every_code(type), sums, sums), "");
  }
}

TEST_P(Codecs, EncodeEveryTieWithOneRounding) {
  for (const Type type : {Type::f16, Type::bf16}) {
    for (const Type sums : {Type::f32, Type::f64}) {
      EXPECT_EQ(convert(every_tie(type, sums), sums, type), "") << name_of(sums) << name_of(type);
    }
  }
}

TEST_P(Codecs, EncodeExtremes) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Tensor values =
      Tensor(Type::f64, {1, 9})
          .fill({1e300, -1e300, 1e-300, 0x1p-150, 3.4e38, 1e5, infinity, -infinity, std::nan("")});
  for (const Type type : all_types) EXPECT_EQ(convert(values, Type::f64, type), "");
}

TEST_P(Codecs, NanStaysNanWhateverItsPayload) {
  const std::array<std::uint32_t, 8> bits{0x7F80'0001, 0x7FFF'FFFF, 0xFFFF'FFFF, 0xFF80'1000,
                                          0x7F80'0000, 0x7F7F'FFFF, 0x3F80'1000, 0xBF80'0FFF};
  const ConstView values(bits.data(), Type::f32, {1, 8});
  for (const Type type : all_types) {
    EXPECT_EQ(convert(values, Type::f32, type), "");
    EXPECT_EQ(convert(values, Type::f32, type, {.precision = Precision::tf32}), "");
  }
}

constexpr std::array narrow_types{Type::e4m3, Type::e5m2, Type::hif8, Type::e2m1, Type::e8m0,
                                  Type::i8,   Type::u8,   Type::i4,   Type::u4};

std::string conversion_error(const cpu::Isa& isa, const ConstView& source,
                             const std::vector<double>& values, Type type) {
  const Tensor target(type, source.shape());
  cpu::convert(isa, source, target, {.saturate = false});
  return target.difference_from(target.clone().fill([&](Index at) { return values[at]; }));
}

TEST_P(Codecs, DecodeEveryNarrowCodeInEveryPlaceOfAWord) {
  const Tensor bytes =
      Tensor(Type::u8, {9, 256}).fill([](Index at) { return real((at + (at / 256)) % 256); });
  for (const Type type : narrow_types) {
    std::vector<double> values = bytes.values();
    for (double& code : values) code = decode(type, static_cast<std::uint32_t>(code));
    const ConstView codes(bytes.view().data(), type, {9, 256}, ByteStrides({256, 1}));
    for (const Type wide : {Type::f32, Type::f64}) {
      EXPECT_EQ(conversion_error(isa(), codes, values, wide), "") << name_of(type);
    }
  }
}

TEST_P(Codecs, EncodeEveryBoundaryOfANarrowType) {
  // Each boundary of these types is a bf16.
  const std::vector<double> codes = every_code(Type::bf16).values();
  for (const Type wide : {Type::f32, Type::f64}) {
    const double unit = wide == Type::f64 ? 0x1p-52 : 0x1p-23;
    const Tensor source = Tensor(wide, {1, 3 * code_count}).fill([&](Index at) {
      return codes[at / 3] * (1 + (real((at % 3) - 1) * unit));
    });
    for (const Type type : narrow_types) {
      EXPECT_EQ(conversion_error(isa(), source, source.values(), type), "") << name_of(type);
    }
    EXPECT_EQ(conversion_error(isa(), source, source.values(), Type::i32), "");
  }
}

TILEMUL_ON_EACH_ISA(Codecs, floats);

}  // namespace
}  // namespace tilemul::test
