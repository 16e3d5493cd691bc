// The portable kernels: the compiler's own vectors of four lanes, on any CPU.
#include "cpu/kernels/float_table.hpp"
#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu {
namespace {

template <class Vector>
Vector fused_multiply_add(Vector a, Vector b, Vector sum) {
  for (int lane = 0; lane < 4; ++lane) sum[lane] = std::fma(a[lane], b[lane], sum[lane]);
  return sum;
}

#if defined(__x86_64__) && !defined(__FMA__)

/// An exact f32 FMA without the instruction, many times faster than the C library's. The product
/// is exact in f64; the sum is rounded to odd there, so that narrowing it rounds only once.
VectorOf<float, 2> emulate_fma(VectorOf<float, 2> a, VectorOf<float, 2> b, VectorOf<float, 2> c) {
  using Wide = VectorOf<double, 2>;
  using Bits = VectorOf<std::uint64_t, 2>;
  const Wide product = __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide);
  const Wide addend = __builtin_convertvector(c, Wide);
  const Wide sum = product + addend;
  const Wide from_addend = sum - product;
  const Wide error = (product - (sum - from_addend)) + (addend - from_addend);
  // Both are false where the sum is not finite, since the error is then a NaN.
  const Bits inexact = (Bits(error < 0) | Bits(error > 0)) >> 63U;
  const Bits rounded_away = ((Bits(error) ^ Bits(sum)) >> 63U) & inexact;
  return __builtin_convertvector(Wide((Bits(sum) - rounded_away) | inexact), VectorOf<float, 2>);
}

VectorOf<float, 4> fused_multiply_add(VectorOf<float, 4> a, VectorOf<float, 4> b,
                                      VectorOf<float, 4> sum) {
  const auto low = [](VectorOf<float, 4> all) { return __builtin_shufflevector(all, all, 0, 1); };
  const auto high = [](VectorOf<float, 4> all) { return __builtin_shufflevector(all, all, 2, 3); };
  return __builtin_shufflevector(emulate_fma(low(a), low(b), low(sum)),
                                 emulate_fma(high(a), high(b), high(sum)), 0, 1, 2, 3);
}

/// That, or the C library's for f64, takes so long that a taller tile would only add code.
constexpr Heights heights{2, 2};

#else

constexpr Heights heights{4, 4};

#endif

template <class T>
struct FourLanes : PlainLanes<T, 4> {
  using Vector = VectorOf<T, 4>;
  static constexpr std::string_view name = "generic";
  static constexpr int registers = 16;
  static constexpr int main_vectors = 2;
  static constexpr bool emulates_fma = true;

  static Vector fma(Vector a, Vector b, Vector sum) { return fused_multiply_add(a, b, sum); }
  [[gnu::noinline]] static Vector compact_fma(Vector a, Vector b, Vector c) { return fma(a, b, c); }
  static Vector sqrt(Vector values) {
    for (int lane = 0; lane < 4; ++lane) values[lane] = std::sqrt(values[lane]);
    return values;
  }
  static void transpose(const Vector (&runs)[4], Vector (&out)[4]) {
    for (int k = 0; k < 4; ++k) out[k] = Vector{runs[0][k], runs[1][k], runs[2][k], runs[3][k]};
  }
};

/// The operations on bytes and 16-bit halves that narrow formats need.
struct Integers {
  using Bits = VectorOf<std::uint32_t, 4>;
  using Bytes = VectorOf<std::uint8_t, 16>;

  static Bytes table(const ByteTable& entries) { return __builtin_bit_cast(Bytes, entries); }
  [[gnu::noinline]] static Bytes lookup(Bytes entries, Bytes index) {
    Bytes found = {};
    for (int byte = 0; byte < 16; ++byte) found[byte] = entries[index[byte] % 16];
    return index < 0x80 ? found : Bytes{};
  }
  static Bytes add_saturated(Bytes a, Bytes b) { return (a + b) | Bytes(a + b < a); }
  static Bytes zero_unless(Bytes a, Bytes b) { return a & Bytes(b != 0); }
  static bool any(Bytes mask) {
    const auto words = VectorOf<std::uint64_t, 2>(mask);
    return (words[0] | words[1]) != 0;
  }
  static Bits multiply_pairs(Bytes u, Bytes s) {
    using Halves = VectorOf<std::uint16_t, 8>;
    using Signed = VectorOf<std::int16_t, 8>;
    return Bits(((Halves(u) & 0xFFU) * Halves(Signed(Halves(s) << 8U) >> 8)) +
                ((Halves(u) >> 8U) * Halves(Signed(s) >> 8)));
  }
  static Bits add_half_products(Bits sums, Bits a, Bits b) {
    using Signed = VectorOf<std::int32_t, 4>;
    const auto low = [](Bits halves) { return Signed(halves << 16U) >> 16; };
    return sums + Bits((low(a) * low(b)) + ((Signed(a) >> 16) * (Signed(b) >> 16)));
  }
};

struct F32x4 : FourLanes<float>, Integers {
  using Quad = F32x4;
  using Base = F32x4;

  static Bits load_u16(const std::byte* at) {
    return __builtin_convertvector(read<VectorOf<std::uint16_t, 4>>(at), Bits);
  }

  static void store_u16(std::byte* at, Bits bits) {
    const auto codes = __builtin_convertvector(bits, VectorOf<std::uint16_t, 4>);
    std::memcpy(at, &codes, sizeof codes);
  }

  static void store_u8(std::byte* at, Bits bits) {
    const auto codes = __builtin_convertvector(bits, VectorOf<std::uint8_t, 4>);
    std::memcpy(at, &codes, sizeof codes);
  }

  static Vector load_f16(const std::byte* at) {
    // f16 has 13 fewer fraction bits than f32, and an exponent bias that is smaller by 112.
    constexpr std::uint32_t bias_gap = 112U << 23U;
    constexpr std::uint32_t f16_infinity = 0x7C00;
    const Bits codes = load_u16(at);
    const Bits magnitude = codes & 0x7FFFU;
    const Bits normal = (magnitude << 13U) + bias_gap;
    const Vector subnormal =
        __builtin_convertvector(VectorOf<int, 4>(magnitude), Vector) * 0x1p-24F;
    const Bits finite = magnitude < 0x0400U ? Bits(subnormal) : normal;
    return Vector((magnitude >= f16_infinity ? normal + bias_gap : finite) |
                  ((codes ^ magnitude) << 16U));
  }

  static void store_f16(std::byte* at, Vector values) {
    store_u16(at, NarrowEncoder<F32x4, Type::f16>::encode(values));
  }
};

struct F64x4 : FourLanes<double> {
  using Narrow = F32x4;
  using Quad = F64x4;
  using Base = F64x4;

  static Vector widen(Narrow::Vector values) { return __builtin_convertvector(values, Vector); }
  static Narrow::Vector narrow(Vector values) {
    return __builtin_convertvector(values, Narrow::Vector);
  }
};

constexpr KernelTable words =
    word_table<Compact<F32x4>, WordShapes{.halves = {{2, 0, 0, 2}, {2, 0, 0, 2}}}>(nullptr);
// Beside an emulated FMA, staging B costs too little to be worth the code of other readers.
constexpr FloatShapes float_shapes{.undecoded = heights};

}  // namespace

constexpr Isa generic_isa = isa_of<F32x4, F64x4, float_shapes>(words);

}  // namespace tilemul::cpu
