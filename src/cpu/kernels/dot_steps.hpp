// The ways in which an integer kernel takes in one step of B: as a few parts, each of which meets
// 32 bits of A in a multiply-add that cannot overflow. The vector struct supplies:
//   add_half_products(sums, a, b)  32-bit sums += two neighbouring products of signed 16 bits
//   add_byte_products(sums, u, s)  16-bit sums += `multiply_pairs`, as for `word_decoders.hpp`
//   add_halves(sums)               the two 16-bit sums of each lane, as one of 32 bits
//   add_quad_products(sums, b, a)  32-bit sums += four products of bytes. Those of `a` are signed,
//                                  and those of `b` as `Simd::quad_type` is
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

enum class Product : std::uint8_t {
  halves,
  /// Winograd's inner product: (a0 + b1)(a1 + b0) is a0 b0 + a1 b1, plus a term of the row and one
  /// of the column. It trades half of the multiplications for additions, which more pipes can do.
  crossed_halves,
  /// In sums of 16 bits.
  bytes,
  /// Bytes again, four at a time into 32 bits.
  quads,
  /// Two rows times two columns, eight at a time. A sum has one vector for two columns of both.
  octets,
};

/// Widens the codes to 16 bits, so that any integers are multiplied exactly.
template <class Simd, Type Of>
struct HalfDot {
  using Bits = typename Simd::Bits;
  static constexpr int bits = traits(Of).bits;
  static constexpr Type type = Of;
  static constexpr AForm a_form = bits == 8 ? AForm::pairs_for_bytes : AForm::pairs_for_nibbles;
  static constexpr int parts = 4;
  static constexpr Index step_bytes = step_depth * panel_width * bits / 8;
  static constexpr int code_offset = 0;
  static constexpr Product product = Product::halves;
  static constexpr bool staged = false;

  static constexpr Index offset_of(int part) { return part * bits / 16 * panel_width * word_bytes; }

  static Bits decode(Bits words, int part) {
    using Halves = VectorOf<std::uint16_t, 2 * Simd::lanes>;
    const int below = part * bits % 16;
    if constexpr (traits(Of).kind == Kind::signed_integer) {
      using Signed = VectorOf<std::int16_t, 2 * Simd::lanes>;
      return Bits(Signed(Halves(words) << (16 - bits - below)) >> (16 - bits));
    } else {
      return Bits((Halves(words) >> below) & ((1U << bits) - 1));
    }
  }
};

/// Multiplies 8-bit codes, given the sign that the instruction takes, by i8.
template <class Simd, Type Of>
struct ByteDot {
  using Bits = typename Simd::Bits;
  static constexpr Type type = Of;
  static constexpr AForm a_form = AForm::quads_for_bytes;
  static constexpr int parts = 2;
  static constexpr Index step_bytes = step_depth * panel_width;
  static constexpr int code_offset =
      static_cast<int>(traits(Simd::quad_type).lowest() - traits(Of).lowest());
  static constexpr Product product = Product::quads;
  static constexpr bool staged = false;

  static constexpr Index offset_of(int part) { return part * panel_width * word_bytes; }
  static Bits decode(Bits words, int /*part*/) {
    return code_offset == 0 ? words : words ^ 0x8080'8080U;
  }
};

/// Multiplies 4-bit codes, made unsigned, by i8. Four steps of such products fit 16 bits.
template <class Simd, Type Of, Product By>
struct NibbleDot {
  using Bits = typename Simd::Bits;
  static constexpr Type type = Of;
  static constexpr AForm a_form = AForm::quads_for_nibbles;
  static constexpr int parts = 2;
  static constexpr Index step_bytes = step_depth * panel_width / 2;
  static constexpr int code_offset = -static_cast<int>(traits(Of).lowest());
  static constexpr Product product = By;
  static constexpr bool staged = false;

  static constexpr Index offset_of(int /*part*/) { return 0; }

  static Bits decode(Bits words, int part) {
    return ((words ^ (0x1111'1111U * code_offset)) >> (4 * part)) & 0x0F0F'0F0FU;
  }
};

/// Reads parts that `expand` has decoded beforehand.
template <class Simd, Product By>
struct StagedDot {
  using Bits = typename Simd::Bits;
  static constexpr int parts = By == Product::crossed_halves ? 4 : 2;
  static constexpr Index step_bytes = parts * panel_width * word_bytes;
  static constexpr Product product = By;
  static constexpr bool staged = true;

  static constexpr Index offset_of(int part) { return part * panel_width * word_bytes; }
  static Bits decode(Bits words, int /*part*/) { return words; }
};

/// Each column's term, which follows each segment of a staged B: for 16 bits, minus the sum of the
/// products of each even k with the next; for `ByteDot`, the sum of the codes.
constexpr Index column_terms_bytes(AForm form) {
  return form == AForm::quads_for_nibbles ? 0 : panel_width * word_bytes;
}

template <class Simd>
typename Simd::Bits add_codes(typename Simd::Bits sums, typename Simd::Bits codes) {
  return Simd::add_quad_products(sums, codes, typename Simd::Bits{} + 0x0101'0101U);
}

/// What a column's sum over a segment's steps starts from: minus the codes there that are not the
/// segment's own. `words` are one vector's, in its first step.
template <class Simd, class Dot>
[[gnu::noinline]] typename Simd::Bits minus_foreign_codes(const std::byte* words,
                                                          const Segment& segment) {
  using Bits = typename Simd::Bits;
  const auto ones_below = [](Index k) {
    return 0x0101'0101'0101'0101U & ~(~std::uint64_t{0} << (8 * k));
  };
  const Index left = segment.depth % step_depth;
  const std::uint64_t first = ones_below(segment.skipped);
  const std::uint64_t last = left == 0 ? 0 : 0x0101'0101'0101'0101U - ones_below(left);
  Bits sums = {};
  for (int part = 0; part < Dot::parts; ++part) {
    const auto add = [&](Index step, std::uint64_t ones) {
      const auto codes = Bits(Simd::load(words + (step * Dot::step_bytes) + Dot::offset_of(part)));
      sums = Simd::add_quad_products(sums, Dot::decode(codes, part),
                                     Bits{} + static_cast<std::uint32_t>(ones >> (32 * part)));
    };
    add(0, first);
    add(segment.steps() - 1, last);
  }
  return -sums;
}

template <class Simd, class Dot, Product By, AForm Form = Dot::a_form>
class Expansion {
 public:
  /// An `Expander`. The steps that pad a segment meet zeros of A, and so are left unwritten.
  [[gnu::flatten]] static void run(Rows words, Index panels, std::span<const Segment> segments,
                                   Rows target) {
    for (Index panel = 0; panel < panels; ++panel) {
      std::byte* to = target.at(panel, 0).data;
      for (const Segment& segment : segments) {
        const std::byte* const from = words.at(panel, segment.first_step * Dot::step_bytes).data;
        Bits terms[vectors] = {};
        if constexpr (Dot::a_form == AForm::quads_for_bytes) {
          for (int v = 0; v < vectors && segment.is_ragged(); ++v) {
            terms[v] = minus_foreign_codes<Simd, Dot>(from + (v * sizeof(Vector)), segment);
          }
        }
        for (Index step = 0; step < segment.steps(); ++step) {
          TILEMUL_UNROLL
          for (int v = 0; v < vectors; ++v) {
            expand(from + (step * Dot::step_bytes) + (v * sizeof(Vector)),
                   to + (step * Staged::step_bytes) + (v * sizeof(Vector)), terms[v]);
          }
        }
        to += round_up(segment.steps(), step_unit(Form)) * Staged::step_bytes;
        if (column_terms_bytes(Form) == 0) continue;
        TILEMUL_UNROLL
        for (int v = 0; v < vectors; ++v, to += sizeof(Vector)) {
          Simd::store(to, Vector(By == Product::crossed_halves ? -terms[v] : terms[v]));
        }
      }
    }
  }

 private:
  using Staged = StagedDot<Simd, By>;
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  static constexpr int vectors = panel_width / Simd::lanes;

  static void expand(const std::byte* from, std::byte* to, Bits& term) {
    Bits parts[Dot::parts];
    TILEMUL_UNROLL
    for (int part = 0; part < Dot::parts; ++part) {
      parts[part] = Dot::decode(Bits(Simd::load(from + Dot::offset_of(part))), part);
    }
    if constexpr (By == Product::crossed_halves) {
      term = Simd::add_half_products(term, parts[0], parts[1]);
      term = Simd::add_half_products(term, parts[2], parts[3]);
    } else if constexpr (column_terms_bytes(Form) > 0) {
      term += add_codes<Simd>(add_codes<Simd>(Bits{}, parts[0]), parts[1]);
    }
    if constexpr (By == Product::octets) {
      const Bits first_columns = __builtin_shufflevector(parts[0], parts[1], 0, 4, 1, 5);
      parts[1] = __builtin_shufflevector(parts[0], parts[1], 2, 6, 3, 7);
      parts[0] = first_columns;
    }
    TILEMUL_UNROLL
    for (int part = 0; part < Dot::parts; ++part) {
      Simd::store(to + Staged::offset_of(part), Vector(parts[part]));
    }
  }
};

}  // namespace tilemul::cpu
