// The kernel descriptor, and the tables of them that are an instruction set's whole interface.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "cpu/kernels/block.hpp"

namespace tilemul::cpu {

/// Which way a kernel walks B.
enum class Access : std::uint8_t {
  /// N is contiguous, at least within a panel.
  rows,
  /// The same, with two consecutive k side by side.
  pairs,
  /// Packed panels, a 32-bit word of each column at a time.
  words,
  /// K is contiguous in B: blocks of it are transposed in registers.
  columns,
  /// The same in A and B, with one chunk of a dot product in each lane. It takes no addend or
  /// prefetcher.
  chunks,
  /// K is contiguous in A and B and fills the lanes, so the sum is not in the contract's order.
  dot,
  /// K is contiguous in A, and either K or N in B. A vector holds four rows of four columns.
  quads,
};

struct AccessTraits {
  std::string_view name;
  bool runs_along_k;
  /// Whether many rows of A pass over a few columns of B, rather than the other way round.
  bool streams_a = false;
  /// Whether its kernels apply a `Finish`.
  bool finishes = true;
  /// The columns in a vector; zero for one in each lane.
  Index columns = 0;
};

/// Indexed by `Access`.
inline constexpr std::array<AccessTraits, 7> access_table{{
    {"rows", false},
    {"pairs", false},
    {"words", false},
    {"columns", true},
    {"chunks", true},
    {"dot", true},
    {.name = "quads", .runs_along_k = true, .streams_a = true, .finishes = false, .columns = 4},
}};

constexpr const AccessTraits& traits_of(Access access) {
  return access_table[static_cast<std::size_t>(access)];
}

/// The most rows that count as a few. Only some narrow register tiles are taller.
inline constexpr int max_tile_rows = 8;
inline constexpr int max_tile_vectors = 16;
/// The most of a row of sums that a `Kernel::sweeping` takes.
inline constexpr Index swept_bytes = 8 * kibibyte;

/// The most k of the separate dot products that a `Kernel::shallow` takes. One or two of them have
/// four chains each, and may be four times as long.
inline constexpr Index most_short_depth = 4096;

/// For a tile of 1, 2, ... sums, which would wait for its FMAs, the most chunks whose chains it
/// overlaps; zero for one.
using Chains = std::array<std::uint8_t, max_tile_rows>;

/// The most columns that `Access::quads` takes in one pass over A.
inline constexpr Index most_quad_columns = 12;

/// The most rows of a register tile of 1, 2, ... vectors; zero where there is no such tile.
using Heights = std::array<std::uint8_t, max_tile_vectors>;

/// Registers that a thread must set up before it runs a kernel, and give back afterwards.
struct MatrixUnit {
  void (*configure)();
  void (*release)();
  /// The rows that it loads at once.
  Index rows;
};

/// One way of multiplying: the formats of A and B, a micro-kernel for each shape, and the costs.
struct Kernel {
  std::string_view isa;
  Access access;
  AFormat a = AFormat::floats;
  Encoding b;
  /// Whether it applies scales that vary along K, and among floats B's zero points too.
  bool is_scaled = false;

  Heights heights{};
  /// The width of its main register tile.
  Index vectors = 0;
  /// Those of one width lie together, from `first_micro`. A matrix unit's takes any height.
  /// Null if there is only a `shallow` one.
  const MicroKernel* micro = nullptr;
  std::array<std::uint8_t, max_tile_vectors> first_micro{};
  /// Takes a whole block with no terms and no steps: a few words, short or scalar dot products, or
  /// a span of quads; or null.
  MicroKernel shallow = nullptr;
  /// The same for a few words, one row at a time; or null.
  MicroKernel row_by_row = nullptr;
  /// If `shallow` takes dot products: the rows that it has at once, and the most k.
  std::uint8_t short_rows = 0;
  std::int16_t short_depth = 0;
  /// This kernel again, or its tiles of one vector, for one chunk and none of the inputs; or null.
  const Kernel* plain = nullptr;
  /// For each depth from 1, and then each width, those that keep B in registers. They are plain.
  std::span<const std::span<const MicroKernel>> resident = {};
  /// For 2, 3... rows, those that write C by columns; the last takes any more. They are plain too.
  std::span<const MicroKernel> interleaving = {};
  /// Takes a chunk of one row, along the rows of B; or null.
  MicroKernel sweeping = nullptr;
  /// The k in which segments are laid out, and from one turn of the prefetcher to the next.
  Index step = step_depth;
  Index prefetch_period = step_depth;

  /// Null unless A is an integer, and B is in words.
  APacker pack_a = nullptr;
  /// Null unless B is widened, or has column terms.
  Widener widen = nullptr;
  /// The bits of a widened element of B; zero if the micro-kernels read B as it is.
  Index widened_bits = 0;
  /// What is added to each code of B, and so to its zero point.
  int b_offset = 0;
  /// Whether every sum needs a term of its row and one of its column.
  bool always_has_terms = false;
  /// Whether A may end within a step.
  bool reads_tail = true;
  /// Whether its main tile follows `Walk::b_ahead`.
  bool shares_fetching = false;
  /// Whether its tile of one row and one vector follows `Walk::fetches_next_runs`.
  bool fetches_next_runs = false;
  /// Whether its main tile, and its `shallow` kernel, follow `Walk::streams_out`.
  bool main_tile_streams = false;
  bool shallow_streams = false;
  /// Those of its tiles of one vector.
  Chains chains{};

  /// Of a multiply-add, and of an element of B in each pass over it, as multiply-adds of f32.
  double multiply_cost = 1;
  double decode_cost = 0;
  const MatrixUnit* unit = nullptr;

  [[nodiscard]] constexpr Index height(Index width) const {
    return heights[static_cast<std::size_t>(width - 1)];
  }
  [[nodiscard]] constexpr Index height() const { return height(vectors); }
  [[nodiscard]] constexpr MicroKernel micro_kernel(Index rows, Index width) const {
    return micro[first_micro[static_cast<std::size_t>(width - 1)] +
                 (unit == nullptr ? rows - 1 : 0)];
  }
  [[nodiscard]] constexpr bool widens() const { return widened_bits != 0; }
  /// Whether it takes words apart in registers. It then fetches them ahead itself.
  [[nodiscard]] constexpr bool decodes() const { return decode_cost > 0 && unit == nullptr; }
  /// Whether B has to be in packed panels first.
  [[nodiscard]] constexpr bool takes_words() const { return access == Access::words || widens(); }
  [[nodiscard]] constexpr Type b_type() const {
    return b == Encoding::tf32 ? Type::f32 : static_cast<Type>(b);
  }
  /// Of an element of B, as the micro-kernels read it.
  [[nodiscard]] constexpr Index b_bits() const {
    return widens() ? widened_bits : traits(b_type()).bits;
  }
};

/// The kernels of one extension that read words.
struct KernelTable {
  std::string_view isa;
  std::span<const Kernel> kernels;
  /// The table that this one adds to, or null. The last can multiply any integers.
  const KernelTable* base;
};

/// Everything that one instruction set does for one accumulator type.
struct KernelSet {
  std::string_view isa;
  Type accumulator;
  Index lanes;
  /// The register tile of large products.
  Index main_rows;
  Index main_vectors;
  /// How many times slower an FMA is than an instruction of the CPU's own.
  double fma_slowness;
  /// The first reads rows of the accumulator's type.
  std::span<const Kernel> floats;
  /// That first one again, for a batch-reduce of at most one chunk; of the inputs it takes blocks
  /// and beta.
  const Kernel* reducing;
  /// For the first strip of rows, which leaves B decoded behind it for the others.
  std::span<const Kernel> copying;
  const Passes* passes;
  /// Null for f64.
  const KernelTable* words;
  /// A set of half the width, for products that suit that better; or null.
  const KernelSet* half;

  [[nodiscard]] Index element() const { return size_of(accumulator); }
  [[nodiscard]] Index main_columns() const { return main_vectors * lanes; }
  [[nodiscard]] bool has_512_bits() const { return lanes * element() == cache_line; }
  [[nodiscard]] const Kernel& main() const { return floats.front(); }
  [[nodiscard]] Index a_bytes(const Kernel& kernel) const {
    return kernel.a == AFormat::floats ? element() : traits_of(kernel.a).bytes;
  }

  /// The kernel of `kernels` that reads B as it lies; null if there is none.
  static const Kernel* find(std::span<const Kernel> kernels, Access access, Encoding b) {
    const auto found = std::ranges::find_if(kernels, [&](const Kernel& kernel) {
      return kernel.access == access && kernel.b == b && !kernel.widens();
    });
    return found == kernels.end() ? nullptr : &*found;
  }
  [[nodiscard]] const Kernel* find(Access access, Encoding b) const {
    return find(floats, access, b);
  }

  /// Those of later extensions come first.
  template <class Visit>
  void for_each_kernel(const Visit& visit) const {
    for (const KernelTable* table = words; table != nullptr; table = table->base)
      std::ranges::for_each(table->kernels, visit);
    std::ranges::for_each(floats, visit);
  }
};

/// An instruction set's constant tables.
struct Isa {
  std::string_view name;
  KernelSet f32;
  KernelSet f64;

  [[nodiscard]] const KernelSet& kernels(Type accumulator) const {
    return accumulator == Type::f64 ? f64 : f32;
  }

  /// The same with an extension's kernels, and its name.
  [[nodiscard]] Isa with(const KernelTable& more) const {
    Isa extended = *this;
    extended.name = more.isa;
    extended.f32.words = &more;
    return extended;
  }
};

}  // namespace tilemul::cpu
