// The ways in which an integer kernel takes in one step of B: as a few parts, each of which meets
// 32 bits of A in a multiply-add that cannot overflow. The vector struct supplies:
//   add_half_products(sums, a, b)  32-bit sums += two neighbouring products of signed 16 bits
//   add_byte_products(sums, u, s)  16-bit sums += `multiply_pairs`, as for `word_decoders.hpp`
//   add_halves(sums)               the two 16-bit sums of each lane, as one of 32 bits
//   store_step<form>(at, step)     one step of A
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// Widens the codes to 16 bits, so that any integers are multiplied exactly.
template <class Simd, Type Of>
struct HalfDot {
  using Bits = typename Simd::Bits;
  static constexpr int bits = traits(Of).bits;
  static constexpr AForm a_form = bits == 8 ? AForm::pairs_for_bytes : AForm::pairs_for_nibbles;
  static constexpr int parts = 4;
  static constexpr Index step_bytes = step_depth * panel_width * bits / 8;
  static constexpr int code_offset = 0;
  static constexpr bool in_halves = false;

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
  static constexpr bool in_halves = true;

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
  static constexpr bool in_halves = Parts == 2;

  static constexpr Index offset_of(int part) { return part * panel_width * word_bytes; }
  static Bits decode(Bits words, int /*part*/) { return words; }
};

/// An `Expander`.
template <class Simd, class Dot>
[[gnu::flatten]] void expand(const std::byte* words, Index word_panel_stride, Index panels,
                             Index steps, std::byte* target, Index target_panel_stride) {
  using Staged = StagedDot<Simd, Dot::parts>;
  using Vector = typename Simd::Vector;
  for (Index panel = 0; panel < panels; ++panel) {
    const std::byte* from = words + (panel * word_panel_stride);
    std::byte* to = target + (panel * target_panel_stride);
    for (Index step = 0; step < steps; ++step, from += Dot::step_bytes, to += Staged::step_bytes) {
      TILEMUL_UNROLL
      for (int part = 0; part < Dot::parts; ++part) {
        TILEMUL_UNROLL
        for (Index at = 0; at < panel_width * word_bytes; at += sizeof(Vector)) {
          const auto codes = typename Simd::Bits(Simd::load(from + Dot::offset_of(part) + at));
          Simd::store(to + Staged::offset_of(part) + at, Vector(Dot::decode(codes, part)));
        }
      }
    }
  }
}

/// A `Narrower`. Its sums are exact in f32, since a block of K is at most a span.
template <class Simd, AForm Form>
[[gnu::flatten]] void narrow(Rows values, Index rows, std::span<const Segment> segments,
                             Rows target, Rows sums) {
  using Step = VectorOf<float, step_depth>;
  using Whole = VectorOf<std::int32_t, step_depth>;
  for (Index row = 0; row < rows; ++row) {
    std::byte* to = target.at(row, 0).data;
    std::byte* sum_at = sums.data == nullptr ? nullptr : sums.at(row, 0).data;
    for (const Segment& segment : segments) {
      const std::byte* from = values.at(row, segment.first_step * Index{sizeof(Step)}).data;
      Step sum = {};
      for (int k = 0; k < segment.depth; k += step_depth, from += sizeof(Step)) {
        Step step;
        std::memcpy(&step, from, sizeof step);
        if (k < segment.skipped || k + step_depth > segment.depth) [[unlikely]] {
          const Whole position = Whole{0, 1, 2, 3, 4, 5, 6, 7} + k;
          step = (position >= segment.skipped) & (position < segment.depth) ? step : Step{};
        }
        sum -= step;
        Simd::template store_step<Form>(to, __builtin_convertvector(step, Whole));
        to += a_step_bytes(Form);
      }
      if (sum_at == nullptr) continue;
      const auto half = __builtin_shufflevector(sum, sum, 0, 1, 2, 3) +
                        __builtin_shufflevector(sum, sum, 4, 5, 6, 7);
      const auto quarter = half + __builtin_shufflevector(half, half, 2, 3, 0, 1);
      const float total = quarter[0] + quarter[1];
      std::memcpy(sum_at, &total, sizeof total);
      sum_at += sizeof total;
    }
  }
}

}  // namespace tilemul::cpu
