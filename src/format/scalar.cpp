// Decoding and encoding one element, driven by the traits table.
#include "format/scalar.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/bytes.hpp"

#include "format/hif8.hpp"
#include "format/traits.hpp"

namespace tilemul {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinite = std::numeric_limits<double>::infinity();

constexpr std::uint32_t sign_bit(const Traits& format) { return 1U << (format.bits - 1); }

/// The first magnitude that is not a finite number.
constexpr std::uint32_t overflow_code(const Traits& format) {
  if (format.kind == Kind::ieee) return sign_bit(format) - (1U << format.fraction_bits);
  return format.kind == Kind::one_nan ? sign_bit(format) - 1 : sign_bit(format);
}

double decode_magnitude(const Traits& format, std::uint32_t code) {
  if (code >= overflow_code(format)) {
    return format.kind == Kind::ieee && code == overflow_code(format) ? infinite : not_a_number;
  }
  const int exponent = std::max(static_cast<int>(code >> format.fraction_bits), 1);
  const std::uint32_t significand =
      code - (static_cast<std::uint32_t>(exponent - 1) << format.fraction_bits);
  return std::ldexp(significand, exponent - format.bias() - format.fraction_bits);
}

// Every floating-point step from here on is exact, so the rounding mode plays no part.
double round_to_even(double value) {
  const double whole = std::floor(value);
  const double rest = value - whole;
  return rest > 0.5 || (rest == 0.5 && std::fmod(whole, 2) != 0) ? whole + 1 : whole;
}

std::uint32_t encode_magnitude(const Traits& format, double value) {
  const std::uint32_t overflow = overflow_code(format);
  if (std::isnan(value)) {
    return format.kind == Kind::finite ? 0 : overflow | (1U << (format.fraction_bits - 1));
  }
  if (format.kind == Kind::finite) value = std::min(value, format.largest);
  if (value == 0) return 0;
  if (value >= 2 * format.largest) return overflow;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias());
  const auto significand =
      static_cast<std::uint32_t>(round_to_even(std::ldexp(value, format.fraction_bits - exponent)));
  // A significand that rounded up to the next power of two carries into the exponent.
  const auto field = static_cast<std::uint32_t>(exponent + format.bias() - 1);
  return std::min((field << format.fraction_bits) + significand, overflow);
}

double decode_hif8(std::uint32_t code) {
  const std::uint32_t magnitude = code & 0x7FU;
  const double sign = code == magnitude ? 1 : -1;
  if (magnitude == 0) return code == 0 ? 0 : not_a_number;
  if (magnitude == hif8::infinity_code) return sign * infinite;
  return sign * hif8::magnitude_of(magnitude);
}

std::uint32_t encode_hif8(double value) {
  if (std::isnan(value)) return hif8::nan_code;
  const std::uint32_t sign = value < 0 ? 0x80 : 0;
  const double magnitude = std::fabs(value);
  if (magnitude >= hif8::overflow) return sign | hif8::infinity_code;
  if (magnitude < std::ldexp(1, hif8::zero_exponent)) return 0;
  const auto band_of = [](int exponent) {
    return *std::ranges::find_if(hif8::bands, [&](const hif8::Band& band) {
      return std::abs(exponent) >= band.least_exponent;
    });
  };
  int exponent = std::ilogb(magnitude);
  const int kept = exponent < hif8::least_normal_exponent ? 0 : band_of(exponent).fraction_bits;
  const double rounded =
      std::ldexp(std::round(std::ldexp(magnitude, kept - exponent)), exponent - kept);
  exponent = std::ilogb(rounded);
  if (exponent < hif8::least_normal_exponent) {
    return sign | static_cast<std::uint32_t>(std::max(exponent - hif8::zero_exponent, 1));
  }
  const hif8::Band band = band_of(exponent);
  const auto steps =
      static_cast<std::uint32_t>(exponent < 0 ? -exponent : exponent - band.least_exponent);
  const auto fraction = static_cast<std::uint32_t>(
      std::ldexp(std::ldexp(rounded, -exponent) - 1, band.fraction_bits));
  return sign | (band.first_code + (steps << band.fraction_bits) + fraction);
}

/// Ties go up. There is no zero, so only a positive number has a code.
std::uint32_t encode_power_of_two(const Traits& format, double value) {
  constexpr std::uint32_t nan_code = 0xFF;
  if (std::isnan(value) || value <= 0 || value >= 1.5 * format.largest) return nan_code;
  const int below = std::ilogb(value);
  const int exponent = std::ldexp(value, -below) >= 1.5 ? below + 1 : below;
  return static_cast<std::uint32_t>(std::max(exponent + format.bias(), 0));
}

std::uint32_t encode_integer(const Traits& format, double value) {
  if (std::isnan(value)) return 0;
  const double whole = round_to_even(std::clamp(value, format.lowest(), format.largest));
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(whole)) &
         ((2 * sign_bit(format)) - 1);
}

template <class T>
void write(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace

double decode(Type type, std::uint32_t code) {
  const Traits& format = traits(type);
  const std::uint32_t sign = code & sign_bit(format);
  const std::uint32_t rest = code & (sign_bit(format) - 1);
  switch (format.kind) {
    case Kind::tapered:
      return decode_hif8(code);
    case Kind::power_of_two:
      return code == 0xFF ? not_a_number : std::ldexp(1, static_cast<int>(code) - format.bias());
    case Kind::signed_integer:
      return static_cast<double>(rest) - sign;
    case Kind::unsigned_integer:
      return static_cast<double>(rest) + sign;
    default:
      return sign != 0 ? -decode_magnitude(format, rest) : decode_magnitude(format, rest);
  }
}

std::uint32_t encode(Type type, double value) {
  const Traits& format = traits(type);
  if (format.is_integer()) return encode_integer(format, value);
  if (format.kind == Kind::tapered) return encode_hif8(value);
  if (format.kind == Kind::power_of_two) return encode_power_of_two(format, value);
  return encode_magnitude(format, std::fabs(value)) | (std::signbit(value) ? sign_bit(format) : 0);
}

double load_element(Type type, const void* address) {
  if (type == Type::f64) return read<double>(address);
  if (type == Type::f32) return read<float>(address);
  if (type == Type::i32) return read<std::int32_t>(address);
  return decode(type, is_narrow(type) ? read<std::uint8_t>(address) : read<std::uint16_t>(address));
}

void store_element(Type type, void* address, double value) {
  if (type == Type::f64) {
    write(address, value);
  } else if (size_of(type) == 4) {
    write(address, encode(type, value));
  } else if (size_of(type) == 2) {
    write(address, static_cast<std::uint16_t>(encode(type, value)));
  } else {
    write(address, static_cast<std::uint8_t>(encode(type, value)));
  }
}

float round_to_tf32(float value) {
  if (std::isnan(value)) return value;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + tf32_half_unit) &
                              ~tf32_dropped_bits);
}

Float16 to_float16(double value) noexcept {
  return {static_cast<std::uint16_t>(encode(Type::f16, value))};
}

BFloat16 to_bfloat16(double value) noexcept {
  return {static_cast<std::uint16_t>(encode(Type::bf16, value))};
}

float to_float(Float16 value) noexcept { return static_cast<float>(decode(Type::f16, value.bits)); }

float to_float(BFloat16 value) noexcept {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value.bits) << 16U);
}

}  // namespace tilemul
