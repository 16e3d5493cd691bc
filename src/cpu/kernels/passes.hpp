// The element-wise half of an instruction set: decoding, encoding, and the steps of the epilogue.
// All strides are in bytes, and nothing needs to be aligned.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "format/traits.hpp"
#include "tilemul/options.hpp"

namespace tilemul::cpu {

/// How a vector decoder reads memory: each `Type` under its own number, then variants of those.
enum class Encoding : std::uint8_t {
  f64 = static_cast<std::uint8_t>(Type::f64),
  f32 = static_cast<std::uint8_t>(Type::f32),
  f16 = static_cast<std::uint8_t>(Type::f16),
  bf16 = static_cast<std::uint8_t>(Type::bf16),
  i32 = static_cast<std::uint8_t>(Type::i32),
  tf32 = type_table.size(),
  /// The first and the second member of each interleaved pair in a packed panel.
  bf16_even = tf32 + 1,
  bf16_odd = tf32 + 2,
  /// Any 16 bits, moved unchanged.
  bits16 = tf32 + 3,
};
inline constexpr std::size_t encoding_count = static_cast<std::size_t>(Encoding::bits16) + 1;

constexpr Encoding encoding_of(Type type, Precision precision = Precision::full) {
  const bool rounded = type == Type::f32 && precision == Precision::tf32;
  return rounded ? Encoding::tf32 : static_cast<Encoding>(type);
}

/// Of an element in memory. A 4-bit code takes a byte, and a member of a pair the whole pair.
constexpr Index encoded_bytes(Encoding encoding) {
  if (encoding == Encoding::bits16) return 2;
  return is_known(static_cast<Type>(encoding)) ? size_of(static_cast<Type>(encoding)) : 4;
}

/// A matrix whose rows are contiguous.
struct Rows {
  std::byte* data = nullptr;
  Index stride = 0;

  [[nodiscard]] Rows at(Index row, Index column_bytes) const {
    return {data + (row * stride) + column_bytes, stride};
  }
};

/// Where decoded values go: columns cut into panels as wide as the main register tile. Rows are
/// written up to a whole number of vectors.
struct Destination {
  Rows rows;
  Index panel_stride;
};

/// Decodes a matrix of any strides. For words, those are the strides of a word and of a panel.
struct Decode {
  const std::byte* source;
  Index row_stride;
  Index column_stride;
  Index rows;
  Index columns;
  Destination target;
  /// Whether to write nothing past the last column.
  bool clips = false;
  /// The rows of the first word that come before these.
  Index skipped = 0;
  /// Whether the target's panels are those of packed words. It then only transposes.
  bool packs = false;
};

/// Values whose rows have room for a whole number of vectors.
struct Strip {
  Rows values;
  Index rows;
  Index columns;
  /// Whether an encoder of 8-bit floats clamps them to its finite range.
  bool saturates = false;
};

/// What a post-op reads besides the running values. A null tensor stands for its number.
struct StepInputs {
  Rows operand;
  double number = 0;
  double alpha = 0;
  double beta = 0;
  /// Read in place of alpha.
  Rows condition = {};
};

/// Runs of `width` indices, of which the first `skipped` are missing from the first run.
struct Runs {
  Index width;
  Index skipped;
};

/// Calls `visit(its number, its indices)` for each run of `count` indices.
template <class Visit>
void for_each_run(Index count, Runs runs, const Visit& visit) {
  Range part = Range{0, count}.slice(0, runs.width - runs.skipped);
  for (Index run = 0; !part.empty(); ++run, part = Range{0, count}.slice(part.end, runs.width)) {
    visit(run, part);
  }
}

/// The highest and the lowest of some f32 values and zero. Their bits are compared, as signed and
/// as unsigned numbers, which also finds any NaN.
struct Extremes {
  std::int32_t* highest;
  std::uint32_t* lowest;
};

using Decoder = void (*)(const Decode& job);
/// Converts a strip and writes exactly its elements, at any strides, with a byte for a 4-bit code.
using Encoder = void (*)(const Strip& strip, std::byte* target, Index row_stride,
                         Index column_stride) noexcept;
/// Packs `words` whole words of a matrix's contiguous rows, and fills the last panel with zeros.
using WordPacker = void (*)(Rows source, Index words, Index columns, Rows panels);
/// Writes a few rows of at least one vector, column after column with no gaps.
using Interleaver = void (*)(Rows source, Index columns, std::byte* target);
/// One post-op, in place.
using StepPass = void (*)(const Strip& strip, const StepInputs& inputs);
/// Adds `count` runs of `bytes`, `stride` apart, to `sums`, one after another.
using AddPartials = void (*)(std::byte* sums, Index bytes, const std::byte* partials, Index count,
                             Index stride);

/// The passes over values of one float type.
struct Passes {
  Type type;
  Index lanes;
  /// The width of a `Destination`'s panels.
  Index main_columns;
  /// The same instruction set's passes over f32 and over f64.
  const Passes* f32;
  const Passes* f64;

  /// Null for the narrow types, but for bytes into f32.
  std::array<Decoder, encoding_count> decoders = {};
  /// Of packed panels. Null for the wide types, and in the f64 passes.
  std::array<Decoder, type_table.size()> word_decoders = {};
  /// For codes of one byte and of two. Null in the f64 passes.
  std::array<WordPacker, 2> word_packers = {};
  /// For 0, 1, 2... rows. Null where squares of four by four are as fast.
  std::array<Interleaver, 9> interleavers = {};
  std::array<Encoder, encoding_count> encoders = {};
  std::array<StepPass, op_count> steps = {};
  /// value * (alpha * (its row's factor * its column's factor))
  void (*scale)(const Strip& strip, Rows row_factors, const std::byte* column_factors,
                double alpha) = {};
  /// Repeats each element of `source` over a run of columns. Rows need a vector to spare.
  void (*spread)(const Strip& target, Runs columns, Rows source) = {};
  /// Widens the extremes of each run of columns. Null in the f64 passes.
  void (*find_extremes)(const Strip& strip, Runs columns, Extremes extremes) = {};
  /// Gives each run of `width` values an f32 scale of its largest magnitude over 127, and i8 codes.
  /// Activations take this short cut in every product. Null in the f64 passes.
  void (*quantize_runs)(const std::byte* values, Index count, Index width, std::byte* codes,
                        std::byte* scales) = {};
  AddPartials add_partials = {};
  /// The partial sums are i32. The f32 passes add them to i32 sums, and the f64 passes to f64.
  AddPartials add_integer_partials = {};

  [[nodiscard]] Index element() const { return size_of(type); }
  [[nodiscard]] Encoding native() const { return encoding_of(type); }
  [[nodiscard]] Decoder decoder(Encoding encoding) const {
    return decoders[static_cast<std::size_t>(encoding)];
  }
  [[nodiscard]] Encoder encoder(Encoding encoding) const {
    return encoders[static_cast<std::size_t>(encoding)];
  }
  [[nodiscard]] Interleaver interleaver(Index rows) const {
    return rows < std::ssize(interleavers) ? interleavers[static_cast<std::size_t>(rows)] : nullptr;
  }
  void apply(Op op, const Strip& strip, const StepInputs& inputs) const {
    steps[static_cast<std::size_t>(op)](strip, inputs);
  }

  [[nodiscard]] Destination contiguous(Rows rows) const { return {rows, main_columns * element()}; }
  [[nodiscard]] Destination at(const Destination& target, Index row, Index column) const {
    const Index within = column & (main_columns - 1);
    const Index panel = column >> __builtin_ctzll(static_cast<unsigned long long>(main_columns));
    return {target.rows.at(row, (panel * target.panel_stride) + (within * element())),
            target.panel_stride};
  }
};

}  // namespace tilemul::cpu
