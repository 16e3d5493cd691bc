// The micro-kernels of a matrix unit: eight registers of 16 rows of 64 bytes, in which a row of B's
// packed words is a row of a register. `Unit` supplies, for registers given by number:
//   configure, release                for this thread
//   zero<C>, load<R>(rows), store<C>(rows)
//   add_products<Of A, Of B, C, A, B>  sums += A times B, in i32 or with bf16's own roundings
#pragma once

#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu {

inline constexpr Index unit_rows = 16;

/// Up to `2 * unit_rows` rows of `Across` panels, at one place in a block. Its sums come out
/// through L1, and register tiles take them from there.
template <class Simd, class Unit, Type A, Type B, bool Scaled, int Across>
class UnitTile {
 public:
  /// A `MicroKernel`, for a patch of any height.
  static void run(const Patch& patch, const Walk& walk, const std::byte* a, const std::byte* b,
                  std::byte* out, const BlockInputs* inputs) {
    const Range all{patch.row, patch.row + (patch.row_tiles * patch.height)};
    for (Index row = all.begin; row < all.end; row += 2 * unit_rows) {
      for (Index j = 0; j < patch.column_tiles; ++j) {
        UnitTile tile(walk, *inputs, all.slice(row, 2 * unit_rows),
                      patch.column + (j * Across * panel_width));
        tile.sum(a + (row * walk.a_row_stride), b + patch.b_offset + (j * patch.b_tile_step));
        tile.finish(patch.width, out);
      }
    }
  }

 private:
  using Vector = typename Simd::Vector;
  using Bits = typename Simd::Bits;
  using Sums = Vector[2 * unit_rows][Across];
  static_assert(sizeof(Vector) == word_row_bytes);
  static constexpr bool is_integer = A != Type::bf16;
  static constexpr bool is_exact = is_integer && !Scaled;
  /// The k of one row of a register of A.
  static constexpr Index step = word_row_bytes / size_of(A);
  /// The registers of A and of B; the sums have the first four.
  static constexpr int first_a = 4;
  static constexpr int first_b = 6;

  // NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): sums are written first
  UnitTile(const Walk& walk, const BlockInputs& inputs, Range rows, Index column)
      : walk_(walk), inputs_(inputs), rows_(rows), column_(column) {
    if (inputs.addend.data != nullptr) earlier_ = inputs.addend.at(rows.begin, column * word_bytes);
  }

  static Rows rows_of(Sums& sums) { return {reinterpret_cast<std::byte*>(sums), sizeof sums[0]}; }

  [[gnu::flatten]] void sum(const std::byte* a, const std::byte* b) {
    const Segments& segments = *inputs_.segments;
    bool starts_chain = true;
    for (Index number = 0; number < std::ssize(segments.list); ++number) {
      const Segment& segment = segments.list[static_cast<std::size_t>(number)];
      const std::byte* const rows = a + (segment.first_in_a * size_of(A));
      const std::byte* const words = b + (segment.first * panel_width * size_of(B));
      if (rows_.size() > unit_rows) {
        multiply<2>(rows, words, segment.depth);
      } else {
        multiply<1>(rows, words, segment.depth);
      }
      for (Index r = 0; r < rows_.size(); ++r) take_row(a, r, number, starts_chain);
      starts_chain = !Scaled || segment.ends_chain;
      if (starts_chain) earlier_ = rows_of(totals_);
    }
  }

  /// Takes one row of a segment's sums on to its chain, and a finished chain to the totals.
  void take_row(const std::byte* a, Index r, Index number, bool starts_chain) {
    const Segments& segments = *inputs_.segments;
    RegisterTile<Simd, 1, Across, true, is_exact> row(Across * panel_width);
    row.load(rows_of(sums_).at(r, 0));
    if constexpr (is_integer) {
      Bits sums[1][Across];
      for_each_sum<1, Across>([&](int, int v) { sums[0][v] = Bits(row.sums[0][v]); });
      const Compensation<Simd, 1, Across> terms(segments, number,
                                                {a + (r * walk_.a_row_stride), 0, 0}, column_);
      if constexpr (Scaled) {
        terms.add_start(sums);
        starts_chain ? row.clear() : row.load(rows_of(chains_).at(r, 0));
        terms.template scale_into<false, true>(row.sums, sums);
        if (!terms.segment().ends_chain) {
          row.store(rows_of(chains_).at(r, 0));
          return;
        }
      } else {
        terms.template compensate<false>(sums);
        for_each_sum<1, Across>([&](int, int v) { row.sums[0][v] = Vector(sums[0][v]); });
      }
    }
    if (earlier_.data != nullptr) row.add(earlier_.at(r, 0));
    row.store(rows_of(totals_).at(r, 0));
  }

  template <int Down>
  void multiply(const std::byte* a, const std::byte* b, Index depth) {
    const auto for_each_register = [](const auto& visit) {
      [&]<int... C>(std::integer_sequence<int, C...>) {
        (visit.template operator()<C, C / Across, C % Across>(), ...);
      }(std::make_integer_sequence<int, Down * Across>());
    };
    for_each_register([]<int C, int, int>() { Unit::template zero<C>(); });
    for (; depth > 0; depth -= step, a += word_row_bytes, b += unit_rows * word_row_bytes) {
      if (inputs_.prefetcher != nullptr) inputs_.prefetcher->take_turn();
      for_each_register([&]<int C, int Row, int Panel>() {
        if constexpr (Panel == 0) load_a<Row>(a, depth);
        if constexpr (Row == 0)
          Unit::template load<first_b + Panel>(b + (Panel * walk_.b_panel_stride), word_row_bytes);
        Unit::template add_products<A, B, C, first_a + Row, first_b + Panel>();
      });
    }
    for_each_register([&]<int C, int Row, int Panel>() {
      Unit::template store<C>(rows_of(sums_).at(Row * unit_rows, Panel * word_row_bytes).data,
                              sizeof sums_[0]);
    });
  }

  /// A register is loaded whole, so the edges of an A in place are copied first.
  template <int Row>
  void load_a(const std::byte* a, Index depth) {
    const Index stride = walk_.a_row_stride;
    const Index rows = std::min(rows_.size() - (Row * unit_rows), unit_rows);
    a += Row * unit_rows * stride;
    if (walk_.a_padded || (rows == unit_rows && depth >= step)) [[likely]] {
      Unit::template load<first_a + Row>(a, stride);
      return;
    }
    Vector edge[unit_rows] = {};
    for (Index r = 0; r < rows; ++r)
      edge[r] = Vector(Simd::load_bytes(a + (r * stride), std::min(depth, step) * size_of(A)));
    Unit::template load<first_a + Row>(reinterpret_cast<const std::byte*>(edge), word_row_bytes);
  }

  [[gnu::flatten]] void finish(Index width, std::byte* output) {
    const auto finish_rows = [&]<int Height>(Index r) {
      RegisterTile<Simd, Height, Across, true, is_exact> tile(width);
      tile.load(rows_of(totals_).at(r, 0));
      const Index row = rows_.begin + r;
      tile.template finish<true>(
          inputs_.finish, row, column_,
          Rows{output, walk_.out_stride}.at(row, column_ * walk_.out_element), walk_.out_element,
          rows_of(sums_).data);
    };
    Index r = 0;
    for (; r + max_tile_rows <= rows_.size(); r += max_tile_rows)
      finish_rows.template operator()<max_tile_rows>(r);
    for (; r < rows_.size(); ++r) finish_rows.template operator()<1>(r);
  }

  /// A segment's sums, the chains of a scaled chunk, and the sums of all the chunks so far.
  Sums sums_;
  Sums chains_;
  Sums totals_;
  const Walk& walk_;
  const BlockInputs& inputs_;
  Range rows_;
  Index column_;
  Rows earlier_;
};

/// The unit multiplies bytes of either sign, so nothing is widened and no sign is changed.
template <class Simd, class Unit>
class UnitKernels {
  static constexpr MatrixUnit unit{&Unit::configure, &Unit::release, unit_rows};

  template <Type A, Type B, bool Scaled>
  static constexpr std::array<MicroKernel, 2> micro{&UnitTile<Simd, Unit, A, B, Scaled, 1>::run,
                                                    &UnitTile<Simd, Unit, A, B, Scaled, 2>::run};

  /// The costs are the instructions' own rates, with half added for loading and storing registers.
  template <Type A, Type B, bool Scaled>
  static consteval Kernel on_unit(Kernel kernel) {
    kernel.heights = {2 * unit_rows, 2 * unit_rows};
    kernel.vectors = 2;
    kernel.micro = micro<A, B, Scaled>.data();
    kernel.first_micro = {0, 1};
    kernel.step = kernel.prefetch_period = word_row_bytes / size_of(A);
    kernel.multiply_cost = 0.047 * size_of(A);
    kernel.decode_cost = unit_rows * kernel.multiply_cost;
    kernel.unit = &unit;
    return kernel;
  }

  template <Type A, Type B, bool Scaled>
  static consteval Kernel bytes() {
    constexpr AFormat format = A == Type::u8 ? AFormat::u8 : AFormat::i8;
    using Step = QuadStep<Simd, B == Type::i8>;
    return on_unit<A, B, Scaled>(
        integer_descriptor<Simd, Step, StoredParts<Simd, 8>, format, B>(Scaled));
  }

 public:
  static constexpr std::array kernels{
      on_unit<Type::bf16, Type::bf16, false>(
          {.isa = Simd::name, .access = Access::words, .a = AFormat::bf16, .b = Encoding::bf16}),
      bytes<Type::i8, Type::i8, false>(),
      bytes<Type::i8, Type::u8, false>(),
      bytes<Type::u8, Type::i8, false>(),
      bytes<Type::u8, Type::u8, false>(),
      bytes<Type::i8, Type::i8, true>(),
      bytes<Type::i8, Type::u8, true>()};
};

}  // namespace tilemul::cpu
