// Whole blocks into and out of the accumulator's type: the `Decoder` and `Encoder` of each format.
#pragma once

#include "cpu/kernels/codecs/narrow_decoders.hpp"
#include "cpu/kernels/codecs/wide.hpp"

namespace tilemul::cpu {

template <class Simd, Encoding From>
class BlockDecoder {
 public:
  /// A `Decoder`.
  [[gnu::flatten]] static void run(const Decode& given) {
    // A copy, which the stores below cannot be taken to change.
    const Decode job = given;
    Index done = 0;
    if (job.column_stride == bytes && !job.packs) {
      done = round_down(job.columns, panel_columns);
      copy_rows(job, done);
    } else if (job.row_stride == bytes && !job.clips) {
      done = transposable_columns(job);
      const bool is_deep = deepest > transpose_depth && job.rows >= deepest;
      is_deep ? transpose<deepest>(job, done) : transpose<transpose_depth>(job, done);
    }
    gather(job, done);
  }

 private:
  static constexpr Index bytes = encoded_bytes(From);
  static constexpr Index lanes = Simd::lanes;
  static constexpr Index element = sizeof(typename Simd::Scalar);
  static constexpr Index panel_columns = Simd::main_vectors * lanes;
  /// The rarer encodings are not worth a second loop.
  static constexpr int deepest =
      From == Encoding::f32 || From == Encoding::f16 || From == Encoding::bf16
          ? widest_run<Simd, From>
          : transpose_depth;

  static Index target_offset(const Decode& job, Index column) {
    return (column / panel_columns * job.target.panel_stride) + (column % panel_columns * element);
  }

  /// Short columns that follow each other are read on into the next, which the last one lacks.
  static Index transposable_columns(const Decode& job) {
    if (job.rows >= transpose_depth) return job.columns;
    const bool follow = job.rows > 1 && job.column_stride == job.rows * bytes;
    return follow ? round_down(job.columns - 1, lanes) : 0;
  }

  static void copy_rows(const Decode& job, Index whole_columns) {
    // Several rows per panel make runs of the target long enough for the hardware to prefetch.
    const bool in_panels = job.target.panel_stride != panel_columns * element;
    const Index group = in_panels ? 8 : 1;
    for (Index row = 0; row < job.rows && whole_columns > 0; row += group) {
      const std::byte* const source = job.source + (row * job.row_stride);
      std::byte* const target = job.target.rows.at(row, 0).data;
      if (!in_panels) {
        copy_segments(source, panel_columns * bytes, target, job.target.panel_stride,
                      whole_columns / panel_columns);
        continue;
      }
      for (Index column = 0; column < whole_columns; column += panel_columns) {
        copy_segments(source + (column * bytes), job.row_stride,
                      target + target_offset(job, column), job.target.rows.stride,
                      std::min(group, job.rows - row));
      }
    }
  }

  /// Copies `count` segments, each as wide as a panel.
  static void copy_segments(const std::byte* source, Index source_step, std::byte* target,
                            Index target_step, Index count) {
    for (; count > 0; --count, source += source_step, target += target_step) {
      TILEMUL_UNROLL
      for (Index column = 0; column < panel_columns; column += lanes) {
        Simd::store(target + (column * element),
                    decode_vector<Simd, From>(source + (column * bytes)));
      }
    }
  }

  template <int Depth>
  static void transpose(const Decode& job, Index columns) {
    const Index last_block = std::max<Index>(job.rows - Depth, 0);
    Index runs[lanes] = {};
    for (Index column = 0; column < columns; column += lanes) {
      if (column == 0 || column + lanes > columns)
        place_runs<Simd>(runs, job.column_stride, columns - column);
      const std::byte* source = job.source + (column * job.column_stride);
      const Index packed =
          (column / panel_width * job.target.panel_stride) + (column % panel_width * element);
      const bool packs = From == Encoding::f32 && job.packs;
      const Rows target = job.target.rows.at(0, packs ? packed : target_offset(job, column));
      for (Index next = 0; next < job.rows; next += Depth) {
        // The last block overlaps the one before instead of reading past the end.
        const Index row = std::min(next, last_block);
        typename Simd::Vector block[Depth];
        decode_transposed<Simd, From>(source + (row * bytes), runs, block);
        TILEMUL_EACH (k, Depth) {
          if (Depth > transpose_depth || k < 2 || k < job.rows)
            Simd::store(target.at(row + k, 0).data, block[k]);
        }
      }
    }
  }

  /// Where a set cannot mask such a load, short rows that follow each other are read on into the
  /// next. Returns how many that was safe for.
  static Index overread_short_rows(const Decode& job) {
    if (bytes != 2 || MasksBytes<Simd> || job.columns >= lanes || job.column_stride != bytes ||
        job.row_stride != job.columns * bytes)
      return 0;
    using Vector = typename Simd::Vector;
    Vector places;
    TILEMUL_EACH (lane, lanes) places[lane] = static_cast<typename Simd::Scalar>(lane);
    const auto is_own = places < static_cast<typename Simd::Scalar>(job.columns);
    Index row = 0;
    for (; (job.rows - row) * job.columns >= lanes; ++row) {
      const Vector values = decode_vector<Simd, From>(job.source + (row * job.row_stride));
      Simd::store(job.target.rows.at(row, 0).data, is_own ? values : Vector{});
    }
    return row;
  }

  /// The columns from `first_column` on, one vector at a time.
  static void gather(const Decode& job, Index first_column) {
    for (Index column = first_column; column < job.columns; column += lanes) {
      const Index count = std::min(lanes, job.columns - column);
      const std::byte* source = job.source + (column * job.column_stride);
      const Rows target = job.target.rows.at(0, target_offset(job, column));
      if (job.column_stride == bytes && count == lanes) {
        for (Index row = 0; row < job.rows; ++row, source += job.row_stride)
          Simd::store(target.at(row, 0).data, decode_vector<Simd, From>(source));
        continue;
      }
      const bool clips = job.clips && count < lanes;
      const Index overread = clips ? 0 : overread_short_rows(job);
      source += overread * job.row_stride;
      for (Index row = overread; row < job.rows; ++row, source += job.row_stride) {
        const auto values = decode_lanes<Simd, From>(source, job.column_stride, count);
        if (clips) Simd::store_first(target.at(row, 0).data, values, count);
        if (!clips) Simd::store(target.at(row, 0).data, values);
      }
    }
  }
};

/// A `Decoder` of packed panels.
template <class Simd, Type Of>
[[gnu::flatten]] void decode_panels(const Decode& given) {
  constexpr Index depth = traits(Of).interleave;
  constexpr Index main_columns = Simd::main_vectors * Simd::lanes;
  const Decode job = given;
  const Range rows{job.skipped, job.skipped + job.rows};
  for (Index column = 0; column < job.columns; column += Simd::lanes) {
    const std::byte* words = job.source + (column / panel_width * job.column_stride) +
                             (column % panel_width * word_bytes);
    std::byte* target = job.target.rows.data + (column / main_columns * job.target.panel_stride) +
                        (column % main_columns * word_bytes);
    for (Index row = 0; row < rows.end; row += depth, words += job.row_stride) {
      typename Simd::Vector values[depth];
      decode_words<Simd, Of>(words, values);
      const auto store = [&](bool checked) {
        TILEMUL_EACH (k, depth) {
          if (checked && (row + k < rows.begin || row + k >= rows.end)) continue;
          Simd::store(target, values[k]);
          target += job.target.rows.stride;
        }
      };
      (row >= rows.begin && row + depth <= rows.end) ? store(false) : store(true);
    }
  }
}

/// Only an 8-bit float may saturate.
template <class Simd, Encoding To>
typename Simd::Vector limited(typename Simd::Vector values, bool saturates) {
  constexpr auto type = static_cast<Type>(To);
  if constexpr (is_known(type) && is_float8(type)) {
    using Math = Elementary<Simd>;
    const auto limit = Math::constant(saturates ? traits(type).largest : HUGE_VAL);
    return Math::at_most(Math::at_least(values, -limit), limit);
  }
  return values;
}

/// An `Encoder`.
template <class Simd, Encoding To>
[[gnu::flatten]] void encode_strip(const Strip& given, std::byte* target, Index row_stride,
                                   Index column_stride) noexcept {
  constexpr Index bytes = encoded_bytes(To);
  constexpr Index element = sizeof(typename Simd::Scalar);
  const Strip strip = given;
  const bool contiguous = column_stride == bytes;
  const auto load = [&](const std::byte* at) {
    return limited<Simd, To>(Simd::load(at), strip.saturates);
  };
  for (Index row = 0; row < strip.rows; ++row, target += row_stride) {
    const std::byte* values = strip.values.at(row, 0).data;
    // The last vector overlaps the one before, unless that has overwritten its values.
    const bool overlaps = strip.columns >= Simd::lanes && target != values;
    const Index whole = overlaps ? strip.columns : round_down(strip.columns, Simd::lanes);
    Index column = 0;
    for (; contiguous && column < whole; column += Simd::lanes) {
      const Index at = std::min(column, whole - Simd::lanes);
      encode_vector<Simd, To>(target + (at * bytes), load(values + (at * element)));
    }
    for (; column < strip.columns; column += Simd::lanes) {
      if (To == native_encoding<Simd> && contiguous) {
        Simd::store_first(target + (column * bytes), Simd::load(values + (column * element)),
                          strip.columns - column);
        continue;
      }
      std::byte encoded[Simd::lanes * std::max(bytes, element)];
      encode_vector<Simd, To>(encoded, load(values + (column * element)));
      if constexpr (MasksBytes<Simd> && bytes <= element) {
        if (contiguous) {
          Simd::copy_bytes(target + (column * bytes), encoded, (strip.columns - column) * bytes);
          continue;
        }
      }
      // Otherwise every lane's address is worked out for each row, whichever path it takes.
      std::byte* to = opaque(target + (column * column_stride));
      TILEMUL_EACH (lane, Simd::lanes) {
        if (column + lane == strip.columns) break;
        std::memcpy(to, encoded + (lane * bytes), bytes);
        to = opaque(to + column_stride);
      }
    }
  }
}

}  // namespace tilemul::cpu
