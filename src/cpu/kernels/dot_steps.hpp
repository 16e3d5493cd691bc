// The ways in which an integer kernel takes in one step of B: as a few parts, each of which meets
// 32 bits of A in a multiply-add that cannot overflow. The vector struct supplies:
//   add_half_products(sums, a, b)  32-bit sums += two neighbouring products of signed 16 bits
//   add_byte_products(sums, u, s)  16-bit sums += `multiply_pairs`, as for `word_decoders.hpp`
//   add_halves(sums)               the two 16-bit sums of each lane, as one of 32 bits
//   store_step<form>(at, step)     one step of A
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
};

/// Widens the codes to 16 bits, so that any integers are multiplied exactly.
template <class Simd, Type Of>
struct HalfDot {
  using Bits = typename Simd::Bits;
  static constexpr int bits = traits(Of).bits;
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

/// Multiplies 4-bit codes, made unsigned, by i8. Four steps of such products fit 16 bits.
template <class Simd, Type Of>
struct NibbleDot {
  using Bits = typename Simd::Bits;
  static constexpr AForm a_form = AForm::quads_for_nibbles;
  static constexpr int parts = 2;
  static constexpr Index step_bytes = step_depth * panel_width / 2;
  static constexpr int code_offset = -static_cast<int>(traits(Of).lowest());
  static constexpr Product product = Product::bytes;
  static constexpr bool staged = false;

  static constexpr Index offset_of(int /*part*/) { return 0; }

  static Bits decode(Bits words, int part) {
    return ((words ^ (0x1111'1111U * code_offset)) >> (4 * part)) & 0x0F0F'0F0FU;
  }
};

/// Reads parts that `expand` has decoded beforehand.
template <class Simd, int Parts>
struct StagedDot {
  using Bits = typename Simd::Bits;
  static constexpr int parts = Parts;
  static constexpr Index step_bytes = Parts * panel_width * word_bytes;
  static constexpr Product product = Parts == 2 ? Product::bytes : Product::crossed_halves;
  static constexpr bool staged = true;
  /// Minus the sum of each column's products of each even k with the next.
  static constexpr Index segment_bytes = Parts == 2 ? 0 : panel_width * word_bytes;

  static constexpr Index offset_of(int part) { return part * panel_width * word_bytes; }
  static Bits decode(Bits words, int /*part*/) { return words; }
};

/// An `Expander`.
template <class Simd, class Dot>
[[gnu::flatten]] void expand(Rows words, Index panels, std::span<const Segment> segments,
                             Rows target) {
  using Staged = StagedDot<Simd, Dot::parts>;
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  constexpr int vectors = panel_width / Simd::lanes;
  for (Index panel = 0; panel < panels; ++panel) {
    std::byte* to = target.at(panel, 0).data;
    for (const Segment& segment : segments) {
      const std::byte* from = words.at(panel, segment.first_step * Dot::step_bytes).data;
      Bits pairs[vectors] = {};
      for (Index steps = segment.steps(); steps > 0; --steps) {
        TILEMUL_UNROLL
        for (int v = 0; v < vectors; ++v) {
          Bits parts[Dot::parts];
          TILEMUL_UNROLL
          for (int part = 0; part < Dot::parts; ++part) {
            parts[part] = Dot::decode(
                Bits(Simd::load(from + Dot::offset_of(part) + (v * sizeof(Vector)))), part);
            Simd::store(to + Staged::offset_of(part) + (v * sizeof(Vector)), Vector(parts[part]));
            if (Staged::segment_bytes == 0 || part % 2 == 0) continue;
            pairs[v] = Simd::add_half_products(pairs[v], parts[part - 1], parts[part]);
          }
        }
        from += Dot::step_bytes;
        to += Staged::step_bytes;
      }
      TILEMUL_UNROLL
      for (int v = 0; v < vectors && Staged::segment_bytes > 0; ++v, to += sizeof(Vector)) {
        Simd::store(to, Vector(-pairs[v]));
      }
    }
  }
}

/// A `Narrower`. Its sums are exact in f32, since a block of K is at most a span.
template <class Simd, AForm Form>
[[gnu::flatten]] void narrow(Rows values, Index rows, std::span<const Segment> segments,
                             Rows scales, Rows target) {
  using Step = VectorOf<float, step_depth>;
  using Whole = VectorOf<std::int32_t, step_depth>;
  using Bits = VectorOf<std::uint32_t, step_depth>;
  const auto sum_of_even_lanes = [](auto all) {
    const auto half = __builtin_shufflevector(all, all, 0, 1, 2, 3) +
                      __builtin_shufflevector(all, all, 4, 5, 6, 7);
    return half[0] + half[2];
  };
  const auto with_neighbours_exchanged = [](Step all) {
    return __builtin_shufflevector(all, all, 1, 0, 3, 2, 5, 4, 7, 6);
  };
  for (Index row = 0; row < rows; ++row) {
    std::byte* to = target.at(row, 0).data;
    for (const Segment segment : segments) {
      const std::byte* from = values.at(row, segment.first_step * Index{sizeof(Step)}).data;
      Step sum = {};
      Bits pairs = {};
      for (int k = 0; k < segment.depth; k += step_depth, from += sizeof(Step)) {
        Step step;
        std::memcpy(&step, from, sizeof step);
        if (k < segment.skipped || k + step_depth > segment.depth) [[unlikely]] {
          const Whole position = Whole{0, 1, 2, 3, 4, 5, 6, 7} + k;
          step = (position >= segment.skipped) & (position < segment.depth) ? step : Step{};
        }
        sum -= step;
        if (Form != AForm::quads_for_nibbles) {
          pairs -= Bits(__builtin_convertvector(step * with_neighbours_exchanged(step), Whole));
        }
        Simd::template store_step<Form>(to, __builtin_convertvector(step, Whole));
        to += a_step_bytes(Form);
      }
      const auto put = [&](std::size_t offset, auto term) {
        std::memcpy(to + offset, &term, sizeof term);
      };
      if (scales.data != nullptr)
        std::memcpy(to, scales.at(row, segment.a_group * word_bytes).data, sizeof(float));
      put(offsetof(RowTerms, minus_sum), sum_of_even_lanes(sum + with_neighbours_exchanged(sum)));
      put(offsetof(RowTerms, minus_sum_of_pairs), sum_of_even_lanes(pairs));
      to += sizeof(RowTerms);
    }
  }
}

}  // namespace tilemul::cpu
