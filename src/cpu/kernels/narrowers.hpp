// Rewriting an integer A in the form that a kernel reads. For 16 bits the vector struct supplies
// `store_step<form>(at, step)`, and for bytes the operations of `word_decoders.hpp`.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// Zero if there is none.
template <class Simd>
float parameter_of(Rows groups, Index row, const Segment& segment) {
  return groups.data == nullptr ? 0
                                : read<float>(groups.at(row, segment.a_group * word_bytes).data);
}

/// A `Narrower` for 16 bits. Its sums are exact in f32, since a block of K is at most a span.
template <class Simd, AForm Form>
[[gnu::flatten]] void narrow_to_halves(const Narrowing& given) {
  const Narrowing job = given;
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
  for (Index row = 0; row < job.rows; ++row) {
    std::byte* to = job.target.at(row, 0).data;
    for (const Segment segment : job.segments) {
      const std::byte* from = job.values.at(row, segment.first_step * Index{sizeof(Step)}).data;
      Step sum = {};
      Bits pairs = {};
      for (int k = 0; k < segment.depth; k += step_depth, from += sizeof(Step)) {
        Step step;
        std::memcpy(&step, from, sizeof step);
        if (k < segment.skipped || k + step_depth > segment.depth) [[unlikely]] {
          const Whole position = Whole{0, 1, 2, 3, 4, 5, 6, 7} + k;
          step = ((position >= segment.skipped) & (position < segment.depth)) ? step : Step{};
        }
        sum -= step;
        pairs -= Bits(__builtin_convertvector(step * with_neighbours_exchanged(step), Whole));
        Simd::template store_step<Form>(to, __builtin_convertvector(step, Whole));
        to += a_step_bytes(Form);
      }
      const RowTerms terms{parameter_of<Simd>(job.scales, row, segment),
                           sum_of_even_lanes(sum + with_neighbours_exchanged(sum)),
                           sum_of_even_lanes(pairs)};
      std::memcpy(to, &terms, sizeof terms);
      to += sizeof(RowTerms);
    }
  }
}

template <class Simd, AForm Form>
class ByteNarrower {
 public:
  /// A `Narrower`.
  [[gnu::flatten]] static void run(const Narrowing& given) {
    const Narrowing job = given;
    // Flipping the top bit lowers an unsigned code by 128.
    const std::uint8_t flip = job.is_unsigned ? 0x80 : 0;
    for (Index row = 0; row < job.rows; ++row) {
      std::byte* to = job.target.at(row, 0).data;
      for (const Segment segment : job.segments) {
        const float sum =
            copy(job.values.at(row, segment.first_step * step_depth).data, segment, flip, to);
        const float lacking =
            static_cast<float>(flip) - parameter_of<Simd>(job.zero_points, row, segment);
        const RowTerms terms{parameter_of<Simd>(job.scales, row, segment),
                             -sum - (lacking * static_cast<float>(segment.depth - segment.skipped)),
                             static_cast<std::uint32_t>(static_cast<std::int32_t>(lacking))};
        to += round_up(segment.steps(), step_unit(Form)) * step_depth;
        std::memcpy(to, &terms, sizeof terms);
        to += terms_bytes(Form);
      }
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using Bytes = typename Simd::Bytes;
  static constexpr int width = sizeof(Bytes);
  static_assert(width % (step_unit(Form) * step_depth) == 0);

  /// Writes whole vectors, and returns the sum of the codes in them.
  static float copy(const std::byte* from, const Segment& segment, std::uint8_t flip,
                    std::byte* to) {
    static constexpr ByteTable order =
        byte_table([](unsigned byte) consteval { return (byte & 8U) + k_at(Form, byte % 8); });
    Bits sums = {};
    for (int k = 0; k < segment.depth; k += width) {
      const int first = k == 0 ? segment.skipped : 0;
      const int end = std::min(segment.depth - k, width);
      Bytes codes = first == 0 && end == width ? Bytes(Simd::load(from + k)) ^ flip
                                               : part(from + k, first, end, flip);
      sums += Simd::add_halves(Simd::multiply_pairs(Bytes{} + 1, codes));
      if (Form == AForm::quads_for_nibbles) codes = Simd::lookup(codes, Simd::table(order));
      Simd::store(to + k, Vector(codes));
    }
    return Simd::sum_of_lanes(
        __builtin_convertvector(VectorOf<std::int32_t, Simd::lanes>(sums), Vector));
  }

  /// Zeros outside `first` to `end`, and nothing past `end` is read.
  static Bytes part(const std::byte* from, int first, int end, std::uint8_t flip) {
    Bytes codes = {};
    if constexpr (MasksBytes<Simd>) {
      codes = Bytes(Simd::load_bytes(from, end));
    } else {
      std::memcpy(&codes, from, static_cast<std::size_t>(end));
    }
    const Bytes place = []<std::uint8_t... Place>(std::integer_sequence<std::uint8_t, Place...>) {
      return Bytes{Place...};
    }(std::make_integer_sequence<std::uint8_t, width>());
    return place - static_cast<std::uint8_t>(first) < static_cast<std::uint8_t>(end - first)
               ? codes ^ flip
               : Bytes{};
  }
};

template <class Simd, AForm Form>
consteval Narrower narrower() {
  if constexpr (is_byte_form(Form)) {
    return &ByteNarrower<Simd, Form>::run;
  } else {
    return &narrow_to_halves<Simd, Form>;
  }
}

}  // namespace tilemul::cpu
