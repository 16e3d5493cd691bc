// One vector encoder per kind of narrow format, from f32 to a code in the low bits of each lane.
#pragma once

#include "cpu/kernels/prelude.hpp"
#include "format/elementary.hpp"

namespace tilemul::cpu {

template <class Simd, Type To>
class NarrowEncoder {
 public:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;

  static Bits encode(Vector values) {
    if constexpr (format.is_integer()) {
      return integer(values);
    } else if constexpr (format.kind == Kind::power_of_two) {
      return power_of_two(values);
    } else if constexpr (format.kind == Kind::tapered) {
      return hif8(values);
    } else {
      return sign_and_magnitude(values);
    }
  }

 private:
  using Math = Elementary<Simd>;
  using Whole = typename Math::Whole;
  static constexpr Traits format = traits(To);
  static constexpr std::uint32_t sign_bit = 1U << (format.bits - 1);

  static Bits sign_of(Vector values) { return (Bits(values) >> (32 - format.bits)) & sign_bit; }
  static Whole lesser(Whole a, int b) { return a < b ? a : b; }
  static Whole greater(Whole a, int b) { return a > b ? a : b; }

  static Bits integer(Vector values) {
    const Vector number = Math::is_nan(values) ? Vector{} : values;
    const Vector within = Math::at_most(Math::at_least(number, Math::constant(format.lowest())),
                                        Math::constant(format.largest));
    // The last bit of this sum is worth 1, so the addition rounds to a whole number.
    return Bits(within + 0x1.8p23F) & ((2 * sign_bit) - 1);
  }

  static Bits power_of_two(Vector values) {
    const Bits exponent = (Bits(values) + (1U << 22U)) >> 23U;
    const Bits code = values < 0x1.8p-127F ? Bits{} : exponent;
    return values > Vector{} ? code : Bits{} + 0xFFU;
  }

  static Bits sign_and_magnitude(Vector values) {
    constexpr int dropped = 23 - format.fraction_bits;
    constexpr auto rebias = static_cast<std::uint32_t>(127 - format.bias()) << 23U;
    constexpr auto least_normal = std::bit_cast<float>(rebias + (1U << 23U));
    constexpr float subnormal_rounder = least_normal * (1 << dropped);
    constexpr int top =
        format.kind == Kind::ieee ? sign_bit - (1U << format.fraction_bits) : sign_bit - 1;
    constexpr std::uint32_t nan_code =
        format.kind == Kind::finite ? 0 : top | (1U << (format.fraction_bits - 1));
    const Vector magnitude = Math::abs(values);
    const auto bits = Bits(magnitude);
    const Bits normal =
        (bits - rebias + ((1U << (dropped - 1)) - 1) + ((bits >> dropped) & 1U)) >> dropped;
    const Bits subnormal =
        Bits(magnitude + subnormal_rounder) - std::bit_cast<std::uint32_t>(subnormal_rounder);
    const auto code = Bits(lesser(Whole(magnitude < least_normal ? subnormal : normal), top));
    return (Math::is_nan(values) ? Bits{} + nan_code : code) | sign_of(values);
  }

  /// How many fraction bits fewer than three a number with this exponent has.
  static Whole lost_bits(Whole exponent) {
    const Whole distance = exponent < 0 ? -exponent : exponent;
    return -((distance >= 4) + (distance >= 8) + (exponent < hif8::least_normal_exponent));
  }

  static Bits hif8(Vector values) {
    const Vector magnitude = Math::abs(values);
    const auto bits = Whole(Math::at_most(Math::constant(hif8::overflow), magnitude));
    const Whole dropped = 20 + lost_bits((bits >> 23) - 127);
    const Whole rounded = (((bits >> (dropped - 1)) + 1) >> 1) << dropped;
    const Whole exponent = (rounded >> 23) - 127;
    const Whole lost = lost_bits(exponent);
    const Whole distance = exponent < 0 ? -exponent : exponent;
    Whole first_code = {};
    Whole least_exponent = {};
    TILEMUL_UNROLL
    for (std::size_t index = hif8::bands.size(); index > 0; --index) {
      const hif8::Band band = hif8::bands[index - 1];
      const Whole within = distance >= band.least_exponent;
      first_code = within ? static_cast<int>(band.first_code) : first_code;
      least_exponent = within ? band.least_exponent : least_exponent;
    }
    const Whole steps = exponent < 0 ? distance : distance - least_exponent;
    const Whole normal = first_code + (((steps << 3) | ((rounded >> 20) & 7)) >> lost);
    const Whole tiny = greater(exponent - hif8::zero_exponent, 1);
    const Bits code =
        Bits(exponent < hif8::least_normal_exponent ? tiny : normal) | sign_of(values);
    const Bits number = magnitude < 0x1p-23F ? Bits{} : code;
    return Math::is_nan(values) ? Bits{} + hif8::nan_code : number;
  }
};

}  // namespace tilemul::cpu
