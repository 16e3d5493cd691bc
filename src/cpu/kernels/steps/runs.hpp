// The products of a run of k of one row and one column, which fills a vector. With `Tail`, a run
// has only `count` k, after the `before` that were taken earlier.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"

namespace tilemul::cpu {

template <class Simd, Encoding From>
struct FloatRuns {
  using Sum = typename Simd::Vector;
  static constexpr Index a_bytes = sizeof(typename Simd::Scalar);
  static constexpr Index b_bytes = encoded_bytes(From);
  static constexpr bool moves_b = false;

  template <bool Tail, Encoding Of = native_encoding<Simd>>
  [[gnu::always_inline]] static Sum a(const std::byte* run, Index count, Index /*before*/ = 0) {
    if constexpr (Tail) return decode_lanes<Simd, Of>(run, encoded_bytes(Of), count);
    return decode_vector<Simd, Of>(run);
  }
  template <bool Tail>
  [[gnu::always_inline]] static Sum b(const std::byte* run, Index count, Index before = 0) {
    return a<Tail, From>(run, count, before);
  }
  static Sum add(Sum sum, Sum row, Sum column) { return Simd::fma(row, column, sum); }
};

/// Codes that are multiplied as they are stored.
template <class Simd, Index Bytes>
struct StoredRuns {
  using Bits = typename Simd::Bits;
  static constexpr Index a_bytes = Bytes;
  static constexpr Index b_bytes = Bytes;
  static constexpr bool moves_b = false;

  template <bool Tail>
  [[gnu::always_inline]] static Bits a(const std::byte* run, Index count, Index before = 0) {
    if constexpr (Tail)
      return Bits(load_codes<Simd, sizeof(Bits)>(run, count * Bytes, before * Bytes));
    return Bits(Simd::load(run));
  }
  template <bool Tail>
  [[gnu::always_inline]] static Bits b(const std::byte* run, Index count, Index before = 0) {
    return a<Tail>(run, count, before);
  }
};

template <class Simd>
struct Bf16Runs : StoredRuns<Simd, 2> {
  using Sum = typename Simd::Vector;

  static Sum add(Sum sum, typename Simd::Bits row, typename Simd::Bits column) {
    return Simd::add_pair_products(sum, Sum(row), Sum(column));
  }
};

/// By VNNI, which wants one operand of each sign. A B of A's sign is moved by 128, and what that
/// adds is the product of A with a B of zeros.
template <class Simd, Type A, Type B>
struct QuadRuns : StoredRuns<Simd, 1> {
  using Sum = typename Simd::Bits;
  static constexpr bool moves_b = A == B;

  static Sum add(Sum sum, Sum row, Sum column) {
    if constexpr (moves_b) column ^= 0x8080'8080U;
    return A == Type::u8 ? Simd::add_quad_products(sum, row, column)
                         : Simd::add_quad_products(sum, column, row);
  }
};

/// The even bytes and then the odd ones, in 16 bits.
template <class Simd, Type A, Type B>
struct HalfRuns : StoredRuns<Simd, 1> {
  using Sum = typename Simd::Bits;

  static Sum add(Sum sum, Sum row, Sum column) {
    sum = Simd::add_half_products(sum, widened<A, false>(row), widened<B, false>(column));
    return Simd::add_half_products(sum, widened<A, true>(row), widened<B, true>(column));
  }

 private:
  template <Type Of, bool Odd>
  static Sum widened(Sum codes) {
    using Unsigned = VectorOf<std::uint16_t, 2 * Simd::lanes>;
    using Signed = VectorOf<std::int16_t, 2 * Simd::lanes>;
    const Unsigned high = Odd ? Unsigned(codes) : Unsigned(codes) << 8U;
    return Of == Type::u8 ? Sum(high >> 8U) : Sum(Signed(high) >> 8);
  }
};

}  // namespace tilemul::cpu
