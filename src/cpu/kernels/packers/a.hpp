// The packer of an integer A: its codes in a kernel's format, and each segment's `RowTerms`.
#pragma once

#include "cpu/kernels/codecs/wide.hpp"

namespace tilemul::cpu {

template <class Simd, AFormat Format, bool Crossed>
class APack {
 public:
  /// An `APacker`.
  [[gnu::flatten]] static void run(const APacking& given) {
    const APacking job = given;
    const std::span segments = job.segments.list;
    const Index terms_offset = job.segments.row_terms;
    const Index term_bytes = job.segments.term_bytes;
    // Flipping its top bit moves a code by 128, from one sign to the other.
    const bool flips = job.is_unsigned != (Format == AFormat::u8);
    const int moved = 128 * (int{Format == AFormat::u8} - int{job.is_unsigned});
    Index term = terms_offset;
    for (const Segment segment : segments) {
      for (Index row = 0; row < job.rows; ++row) {
        const auto parameter = [&](Rows groups) {
          if (groups.data == nullptr) return 0.0F;
          return read<float>(groups.at(row, segment.a_group * word_bytes).data);
        };
        const int zero_point = static_cast<int>(parameter(job.zero_points)) + moved;
        const Sums sums =
            copy(job.codes.at(row, segment.first).data, segment, flips ? 0x80 : 0, zero_point,
                 job.step, job.target.at(row, segment.first_in_a * bytes).data);
        if (terms_offset == 0) continue;
        const int lacking = bytes == 1 ? zero_point : 0;
        const int minus_sum = (lacking * (segment.depth - segment.skipped)) - total_of(sums.codes);
        const auto crossed = static_cast<std::uint32_t>(Crossed ? total_of(sums.neighbours) : 0);
        const RowTerms made{
            parameter(job.scales),
            static_cast<std::int32_t>((static_cast<std::uint32_t>(job.b_zero_point) * minus_sum) -
                                      crossed),
            static_cast<float>(minus_sum), -lacking};
        std::byte* const terms = job.target.at(row, term).data;
        std::memcpy(terms, &made, sizeof made / 2);
        if (term_bytes == sizeof made) std::memcpy(terms, &made, sizeof made);
      }
      term += term_bytes;
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using Bytes = typename Simd::Bytes;
  static constexpr int bytes = traits_of(Format).bytes;
  /// The codes that fill a vector.
  static constexpr int width = sizeof(Vector) / bytes;
  using Codes = VectorOf<std::uint8_t, width>;
  using Element = std::conditional_t<bytes == 1, std::uint8_t, std::uint16_t>;
  using Elements = VectorOf<Element, width>;

  struct Sums {
    Bits codes;
    /// Of the products of each even k with the next.
    Bits neighbours;
  };

  static Sums copy(const std::byte* from, const Segment& segment, std::uint8_t flip, int zero_point,
                   Index step, std::byte* to) {
    static constexpr ByteTable order = byte_table([](unsigned byte) consteval {
      const unsigned place = byte / bytes;
      return (((place & 8U) + traits_of(Format).order[place % 8]) * bytes) + (byte % bytes);
    });
    Bits codes{};
    Bits neighbours{};  // NOLINT(misc-const-correctness)
    const auto take = [&](int k, int end, Elements values) {
      if constexpr (bytes == 2) {
        codes = Simd::add_half_products(codes, Bits(values), Bits{} + 0x0001'0001U);
        if (Crossed)
          neighbours = Simd::add_half_products(neighbours, Bits(values), Bits(values) >> 16U);
      } else {
        const Bytes ones = Bytes{} + 1;
        codes += Simd::add_halves(Format == AFormat::u8 ? Simd::multiply_pairs(values, ones)
                                                        : Simd::multiply_pairs(ones, values));
      }
      const bool is_in_order = traits_of(Format).type.has_value();
      const Bytes ordered =
          is_in_order ? Bytes(values) : Simd::lookup(Bytes(values), Simd::table(order));
      if (width > regular_depth && end <= regular_depth && step <= regular_depth) {
        std::memcpy(to + k, &ordered, regular_depth);
      } else {
        Simd::store(to + (k * bytes), Vector(ordered));
      }
    };
    for (int k = 0, first = segment.skipped; k < segment.depth; k += width, first = 0) {
      for (; first == 0 && k + width <= segment.depth; k += width) {
        Codes all;
        std::memcpy(&all, from + k, width);
        take(k, width, values_of(all, flip, zero_point));
      }
      const int end = std::min(segment.depth - k, width);
      if (end == 0) break;
      const Codes some = load_codes<Simd, width>(from + k, end, segment.first + k);
      take(k, end, only(values_of(some, flip, zero_point), first, end));
    }
    return {codes, neighbours};
  }

  static Elements values_of(Codes codes, std::uint8_t flip, int zero_point) {
    if constexpr (bytes == 1) {
      return codes ^ flip;
    } else {
      // Unlike a conversion, this is one instruction with g++.
      const Codes moved = codes ^ static_cast<std::uint8_t>(flip ^ 0x80U);
      return [&]<int... Byte>(std::integer_sequence<int, Byte...>) {
        return Elements(
            __builtin_shufflevector(moved, Codes{}, (Byte % 2 * width) + (Byte / 2)...));
      }(std::make_integer_sequence<int, 2 * width>()) -
             static_cast<Element>(zero_point + 128);
    }
  }

  static Elements only(Elements values, int first, int end) {
    const Elements place = []<Element... Place>(std::integer_sequence<Element, Place...>) {
      return Elements{Place...};
    }(std::make_integer_sequence<Element, width>());
    return place - static_cast<Element>(first) < static_cast<Element>(end - first) ? values
                                                                                   : Elements{};
  }

  static std::int32_t total_of(Bits lanes) {
    return static_cast<std::int32_t>(join_lanes<Simd>(lanes, [](auto a, auto b) { return a + b; }));
  }
};

}  // namespace tilemul::cpu
