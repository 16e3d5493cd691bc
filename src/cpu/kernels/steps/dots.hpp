// The dot steps: how the words of 8 k of A and B join a tile's sums. The vector struct supplies:
//   add_half_products(sums, a, b)   32-bit sums += two neighbouring products of signed 16 bits
//   add_byte_products(sums, u, s)   16-bit sums += `multiply_pairs`, as for `narrow_decoders.hpp`
//   add_halves(sums)                the two 16-bit sums of each lane, as one of 32 bits
//   add_quad_products(sums, b, a)   32-bit sums += four products of bytes. Those of `a` are signed,
//                                   and those of `b` as `Simd::quad_type` is
//   add_pair_products(sums, a, b)   f32 sums += two products of bf16, with roundings of its own
#pragma once

#include "cpu/kernels/readers/reader.hpp"
#include "cpu/kernels/steps/runs.hpp"

namespace tilemul::cpu {

/// What most steps share: each word of A meets the part of B with its number, in `Step::add`.
/// Costs are those of a multiply-add, beside one of f32.
template <class Step, class Simd, int Words>
struct WordByWord {  // NOLINT(bugprone-crtp-constructor-accessibility): no object is made
  using Bits = typename Simd::Bits;
  using Sum = Bits;
  /// The words of one row of A in a step.
  static constexpr int words = Words;
  /// The sums have a multiple of this many rows.
  static constexpr int row_unit = 1;
  /// If not zero, sums start from zero, take at most this many k, and then need `settle`.
  static constexpr Index burst = 0;
  static constexpr bool is_crossed = false;

  template <int Height, int Vectors, bool First, class Sums, class Operands>
  [[gnu::always_inline]] static void take_in(Sums& sums, const Operands& operands) {
    TILEMUL_EACH (word, Words) {
      outer_product<Height, Vectors>([&](int r) { return operands.a(r, word); },
                                     [&](int v) { return operands.b(v, word); },
                                     [&](int r, int v, Bits a, Bits b) {
                                       sums[r][v] = Step::add(sums[r][v], a, b, First && word == 0);
                                     });
    }
  }
};

/// Any integers, in 16 bits.
template <class Simd>
struct HalfStep : WordByWord<HalfStep<Simd>, Simd, 4> {
  using Bits = typename Simd::Bits;
  static constexpr double cost = 0.65;

  static Bits add(Bits sums, Bits a, Bits b, bool /*first*/) {
    return Simd::add_half_products(sums, a, b);
  }
};

/// Bytes of types `A` and `B` as they are stored, which are both widened in registers.
template <class Simd, Type A, Type B>
struct SplitStep : WordByWord<SplitStep<Simd, A, B>, Simd, 2> {
  using Bits = typename Simd::Bits;
  static constexpr double cost = 0.93;

  static Bits add(Bits sums, Bits a, Bits b, bool /*first*/) {
    return HalfRuns<Simd, A, B>::add(sums, a, b);
  }
};

/// Winograd's inner product: (a0 + b1)(a1 + b0) is a0 b0 + a1 b1, plus a term of the row and one
/// of the column. It trades half of the multiplications for additions, which more pipes can do.
template <class Simd>
struct CrossedStep : WordByWord<CrossedStep<Simd>, Simd, 4> {
  using Bits = typename Simd::Bits;
  static constexpr double cost = 0.57;
  static constexpr bool is_crossed = true;

  template <int Height, int Vectors, bool First, int Words = 4, class Sums, class Operands>
  [[gnu::always_inline]] static void take_in(Sums& sums, const Operands& operands) {
    using Halves = VectorOf<std::uint16_t, 2 * Simd::lanes>;
    struct Pair {
      Halves first;
      Halves second;
    };
    TILEMUL_UNROLL
    for (int word = 0; word < Words; word += 2) {
      outer_product<Height, Vectors>(
          [&](int r) { return Pair{Halves(operands.a(r, word)), Halves(operands.a(r, word + 1))}; },
          [&](int v) { return Pair{Halves(operands.b(v, word)), Halves(operands.b(v, word + 1))}; },
          [&](int r, int v, const Pair& a, const Pair& b) {
            sums[r][v] = Simd::add_half_products(sums[r][v], Bits(a.first + b.second),
                                                 Bits(a.second + b.first));
          });
    }
  }

  static Bits add_column_term(Bits term, const Bits (&parts)[4]) {
    return term - Simd::add_half_products(Simd::add_half_products(Bits{}, parts[0], parts[1]),
                                          parts[2], parts[3]);
  }
};

/// Signed bytes times unsigned 4-bit codes. 32 k of such products fit two sums of 16 bits.
template <class Simd>
struct NibbleStep : WordByWord<NibbleStep<Simd>, Simd, 2> {
  using Bits = typename Simd::Bits;
  using Bytes = typename Simd::Bytes;
  static constexpr double cost = 0.45;
  static constexpr Index burst = 32;

  static Bits add(Bits sums, Bits a, Bits b, bool first) {
    return first ? Simd::multiply_pairs(Bytes(b), Bytes(a))
                 : Simd::add_byte_products(sums, Bytes(b), Bytes(a));
  }

  template <int Height, int Vectors, class Sums>
  [[gnu::always_inline]] static void settle(Sums& sums) {
    for_each_sum<Height, Vectors>([&](int r, int v) { sums[r][v] = Simd::add_halves(sums[r][v]); });
  }

  static Bits add_column_term(Bits term, const Bits (&parts)[2]) {
    return term + Simd::add_halves(Simd::multiply_pairs(Bytes(parts[0] + parts[1]), Bytes{} + 1));
  }
};

/// Bytes, four at a time into 32 bits. Where B's must be unsigned, the operands can change places.
template <class Simd, bool AIsUnsigned = false>
struct QuadStep : WordByWord<QuadStep<Simd, AIsUnsigned>, Simd, 2> {
  using Bits = typename Simd::Bits;
  /// The instruction's own rate, with a fifth added.
  static constexpr double cost = 0.3;

  static Bits add(Bits sums, Bits a, Bits b, bool /*first*/) {
    return AIsUnsigned ? Simd::add_quad_products(sums, a, b) : Simd::add_quad_products(sums, b, a);
  }

  static Bits add_column_term(Bits term, const Bits (&parts)[2]) {
    const Bits ones = Bits{} + 0x0101'0101U;
    return term + add(add(Bits{}, ones, parts[0], false), ones, parts[1], false);
  }
};

/// Two rows times two columns, eight bytes at a time. Until it is settled, a sum has one vector for
/// two columns of both rows; an odd row is repeated.
template <class Simd>
struct OctetStep : QuadStep<Simd> {
  using Bits = typename Simd::Bits;
  static constexpr double cost = 0.15;
  static constexpr int row_unit = 2;
  static constexpr Index burst = span_depth;

  template <int Height, int Vectors, bool First, class Sums, class Operands>
  [[gnu::always_inline]] static void take_in(Sums& sums, const Operands& operands) {
    constexpr int pairs = (Height + 1) / 2;
    outer_product<pairs, 2 * Vectors>(
        [&](int pair) {
          return Simd::load_two_steps(operands.row(2 * pair),
                                      operands.row(std::min((2 * pair) + 1, Height - 1)));
        },
        [&](int half) { return operands.b(half / 2, half % 2); },
        [&](int pair, int half, Bits a, Bits b) {
          Bits& sum = sums[(2 * pair) + (half % 2)][half / 2];
          sum = Simd::add_octet_products(First ? Bits{} : sum, a, b);
        });
  }

  template <int Height, int Vectors, class Sums>
  [[gnu::always_inline]] static void settle(Sums& sums) {
    for_each_sum<(Height + 1) / 2, Vectors>([&](int pair, int v) {
      const Bits first = sums[2 * pair][v];
      const Bits last = sums[(2 * pair) + 1][v];
      sums[2 * pair][v] = __builtin_shufflevector(first, last, 0, 1, 4, 5);
      sums[(2 * pair) + 1][v] = __builtin_shufflevector(first, last, 2, 3, 6, 7);
    });
  }

  /// Widened B has all eight k of a column together.
  static void arrange(Bits (&parts)[2]) {
    const Bits first_columns = __builtin_shufflevector(parts[0], parts[1], 0, 4, 1, 5);
    parts[1] = __builtin_shufflevector(parts[0], parts[1], 2, 6, 3, 7);
    parts[0] = first_columns;
  }
};

template <class Simd>
struct Bf16Step : WordByWord<Bf16Step<Simd>, Simd, 4> {
  using Bits = typename Simd::Bits;
  using Sum = typename Simd::Vector;
  static constexpr double cost = 0.5;

  static Sum add(Sum sums, Bits a, Bits b, bool /*first*/) {
    return Simd::add_pair_products(sums, Sum(a), Sum(b));
  }
};

}  // namespace tilemul::cpu
