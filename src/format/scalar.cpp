// Decoding and encoding one element, driven by the traits table.
#include "format/scalar.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "format/traits.hpp"

namespace tilemul {
namespace {

constexpr int exponent_bias(const Traits& format) { return (1 << (format.exponent_bits - 1)) - 1; }

constexpr std::uint32_t infinity_code(const Traits& format) {
  return ((1U << format.exponent_bits) - 1) << format.fraction_bits;
}

constexpr std::uint32_t sign_bit(const Traits& format) {
  return 1U << (format.exponent_bits + format.fraction_bits);
}

double decode_magnitude(const Traits& format, std::uint32_t code) {
  if (code > infinity_code(format)) return std::numeric_limits<double>::quiet_NaN();
  if (code == infinity_code(format)) return std::numeric_limits<double>::infinity();
  const int exponent = std::max(static_cast<int>(code >> format.fraction_bits), 1);
  const std::uint32_t significand =
      code - (static_cast<std::uint32_t>(exponent - 1) << format.fraction_bits);
  return std::ldexp(significand, exponent - exponent_bias(format) - format.fraction_bits);
}

// Every floating-point step here is exact, so the rounding mode plays no part.
std::uint32_t encode_magnitude(const Traits& format, double value) {
  if (std::isnan(value)) return infinity_code(format) | (1U << (format.fraction_bits - 1));
  if (value == 0) return 0;
  const int bias = exponent_bias(format);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias) return infinity_code(format);
  const double units = std::ldexp(value, format.fraction_bits - exponent);
  auto significand = static_cast<std::uint32_t>(units);
  const double rest = units - significand;
  if (rest > 0.5 || (rest == 0.5 && significand % 2 == 1)) ++significand;
  // A significand that rounded up to the next power of two carries into the exponent.
  return (static_cast<std::uint32_t>(exponent + bias - 1) << format.fraction_bits) + significand;
}

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void write(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace

double decode(Type type, std::uint32_t code) {
  const Traits& format = traits(type);
  const double magnitude = decode_magnitude(format, code & (sign_bit(format) - 1));
  return (code & sign_bit(format)) != 0 ? -magnitude : magnitude;
}

std::uint32_t encode(Type type, double value) {
  const Traits& format = traits(type);
  return encode_magnitude(format, std::fabs(value)) | (std::signbit(value) ? sign_bit(format) : 0);
}

double load_element(Type type, const void* address) {
  if (type == Type::f64) return read<double>(address);
  if (type == Type::f32) return read<float>(address);
  return decode(type, read<std::uint16_t>(address));
}

void store_element(Type type, void* address, double value) {
  if (type == Type::f64) {
    write(address, value);
  } else if (type == Type::f32) {
    write(address, encode(type, value));
  } else {
    write(address, static_cast<std::uint16_t>(encode(type, value)));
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
