// Number formats, and the error that every tilemul function throws.
#pragma once

// Every other header starts by including this one.
#if __cplusplus <= 201703L
#error "tilemul needs C++20; compile with -std=c++20 or later"
// Compilers carry on after #error, with hundreds of lines about the same cause, but stop here.
#include "compile with -std=c++20"
#endif

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#define TILEMUL_API __attribute__((visibility("default")))

/// Marks a function that a kernel may call on any device.
#ifdef __CUDACC__
#define TILEMUL_ANYWHERE __host__ __device__
#else
#define TILEMUL_ANYWHERE
#endif

namespace tilemul {

/// Bad input. The message names the argument, its value and the remedy; the output is untouched.
class TILEMUL_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The output shares memory with an input. Writing to a copy of the output will work.
class TILEMUL_API OverlapError : public Error {
 public:
  using Error::Error;
};

/// How one element is stored. Packed files record these numbers, so new types go at the end.
enum class Type : std::uint8_t {
  f64,
  f32,
  f16,
  bf16,
  e4m3,
  e5m2,
  hif8,
  e2m1,
  /// A power of two, for scales.
  e8m0,
  i32,
  i8,
  u8,
  i4,
  u4,
};

/// The bits of an IEEE half-precision number.
struct Float16 {
  std::uint16_t bits;
};

/// The bits of a bfloat16 number.
struct BFloat16 {
  std::uint16_t bits;
};

/// The `Type` of a C++ element type. Specialise it to use your own narrow types with `view`.
template <class T>
struct ElementType;
template <>
struct ElementType<double> : std::integral_constant<Type, Type::f64> {};
template <>
struct ElementType<float> : std::integral_constant<Type, Type::f32> {};
template <>
struct ElementType<Float16> : std::integral_constant<Type, Type::f16> {};
template <>
struct ElementType<BFloat16> : std::integral_constant<Type, Type::bf16> {};
template <>
struct ElementType<std::int32_t> : std::integral_constant<Type, Type::i32> {};
template <>
struct ElementType<std::int8_t> : std::integral_constant<Type, Type::i8> {};
template <>
struct ElementType<std::uint8_t> : std::integral_constant<Type, Type::u8> {};

template <class T>
concept Element = requires { ElementType<std::remove_const_t<T>>::value; };

template <Element T>
inline constexpr Type type_of = ElementType<std::remove_const_t<T>>::value;

/// The short name, such as "bf16".
TILEMUL_API std::string_view name_of(Type type);

/// The type with this short or long name ("f16", "float16", "half"), in any letter case.
TILEMUL_API Type parse_type(std::string_view name);
/// The same, but empty where that throws.
TILEMUL_API std::optional<Type> find_type(std::string_view name) noexcept;

/// What to do with data of a type that tilemul lacks, such as "int64" or "complex64", as a clause
/// for an error message.
TILEMUL_API std::string_view remedy_for_type(std::string_view name);

/// The width of one element in bits.
TILEMUL_API int bits_of(Type type);

TILEMUL_API bool is_integer(Type type);

/// Rounds once, to nearest even.
TILEMUL_API Float16 to_float16(double value) noexcept;
TILEMUL_API BFloat16 to_bfloat16(double value) noexcept;

/// Exact.
TILEMUL_API float to_float(Float16 value) noexcept;
TILEMUL_API float to_float(BFloat16 value) noexcept;

}  // namespace tilemul
