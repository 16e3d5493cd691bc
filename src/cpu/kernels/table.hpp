// Builds kernel descriptors: a micro-kernel for every shape of one reader.
#pragma once

#include "cpu/kernels/micro_kernel.hpp"

namespace tilemul::cpu {

/// True, or a compile error that names the public tile rule which a tile of this shape breaks.
template <class Simd, Index Rows, Index Columns>
consteval bool require_register_tile() {
  constexpr Type sums = type_of<typename Simd::Scalar>;
  constexpr Index vector_bytes = Simd::lanes * size_of(sums);
  constexpr Target unit{.name = "a vector unit",
                        .cores = 1,
                        .multiplies = [](TypeTriple types) { return is_wide_float(types.c); },
                        // A common L2 holds a chunk of both strips.
                        .outer_bytes = 512 * kibibyte,
                        .inner_a_bytes = 2 * max_tile_rows * size_of(sums),
                        .inner_b_bytes = max_tile_vectors * vector_bytes,
                        // Four registers are left for the operands.
                        .inner_c_bytes = (Simd::registers - 4) * vector_bytes,
                        .granule = {1, Simd::lanes, 1},
                        .nests_only_along_k = false};
  constexpr NestedTiles tiles{
      .outer = {Rows, Columns, chunk_depth}, .inner = {Rows, Columns, 1}, .buffers = 1};
  return require_fit<check_tiles(unit, {sums, sums, sums}, tiles)>();
}

/// Where the micro-kernels of each width start, and after those how many there are.
consteval auto starts_of(Heights heights) {
  std::array<std::uint8_t, max_tile_vectors + 1> starts{};
  for (std::size_t index = 0; index < heights.size(); ++index)
    starts[index + 1] = static_cast<std::uint8_t>(starts[index] + heights[index]);
  return starts;
}

/// Which of the micro-kernels of `micro_kernel.hpp` a descriptor holds.
enum class Duty : std::uint8_t { general, plain, reducing, copying };

/// The one with this place among those of `Shapes`, around `Reading::Reader<rows, vectors>`.
template <class Simd, class Reading, Heights Shapes, Duty For, int Which>
consteval MicroKernel micro_kernel_at() {
  constexpr auto starts = starts_of(Shapes);
  constexpr int vectors = std::ranges::upper_bound(starts, Which) - starts.begin();
  constexpr int rows = Which - starts[vectors - 1] + 1;
  static_assert(require_register_tile<Simd, rows, vectors * Simd::lanes>());
  using Reader = typename Reading::template Reader<rows, vectors>;
  if constexpr (For == Duty::plain || For == Duty::reducing) {
    return &multiply_short_patch<Simd, rows, vectors, Reader, (For == Duty::reducing)>;
  } else if constexpr (Reader::reads.is_called) {
    return &multiply_patch_by_calls<Simd, rows, vectors, Reader>;
  } else if constexpr (For == Duty::general ||
                       (vectors == Simd::main_vectors && rows == Shapes[vectors - 1])) {
    return &multiply_patch<Simd, rows, vectors, Reader>;
  }
  // Only the main tile copies.
  return nullptr;
}

/// Descriptors that differ only in their packers share these.
template <class Simd, class Reading, Heights Shapes, Duty For>
inline constexpr auto micro_kernels = []<int... Which>(std::integer_sequence<int, Which...>) {
  return std::array{micro_kernel_at<Simd, Reading, Shapes, For, Which>()...};  // NOLINT(*-cast)
}(std::make_integer_sequence<int, starts_of(Shapes).back()>());

/// Completes a descriptor. Its main tile is as wide as the set's, where it has such a shape.
template <class Simd, class Reading, Heights Shapes, Duty For = Duty::general>
consteval Kernel with_micro_kernels(Kernel kernel) {
  kernel.heights = Shapes;
  kernel.micro = micro_kernels<Simd, Reading, Shapes, For>.data();
  std::copy_n(starts_of(Shapes).begin(), max_tile_vectors, kernel.first_micro.begin());
  // A tile of words is at least a panel wide, or it would not advance by a constant step.
  constexpr int usual =
      std::max(Simd::main_vectors,
               Reading::template Reader<1, 1>::reads.reads_words ? panel_vectors<Simd> : 0);
  constexpr int vectors = Shapes[usual - 1] > 0 ? usual : 1;
  constexpr ReaderTraits reads = Reading::template Reader<Shapes[vectors - 1], vectors>::reads;
  kernel.vectors = vectors;
  kernel.prefetch_period = reads.prefetch_period;
  kernel.shares_fetching = reads.shares_fetching;
  kernel.fetches_next_runs = Reading::template Reader<1, 1>::reads.fetches_next_runs;
  kernel.main_tile_streams =
      For == Duty::plain && short_tile_streams<Simd, Shapes[vectors - 1], vectors>;
  kernel.chains = Reading::template Reader<1, 1>::reads.chains;
  return kernel;
}

/// Calls `visit.operator()<type>()` for every narrow type of operand.
template <class Visit>
consteval void for_each_narrow_type(const Visit& visit) {
  const auto one = [&]<Type Of>() consteval {
    if constexpr (is_narrow(Of) && can_be_operand(Of)) visit.template operator()<Of>();
  };
  [&]<std::size_t... Types>(std::index_sequence<Types...>) consteval {
    (one.template operator()<static_cast<Type>(Types)>(), ...);
  }(std::make_index_sequence<type_table.size()>());
}

/// A table in the making.
struct KernelList {
  std::array<Kernel, 64> kernels{};
  std::size_t count = 0;

  consteval void add(const Kernel& kernel) { kernels[count++] = kernel; }
};

/// The kernels that a `List` is made with, and no room to spare.
template <class List>
inline constexpr auto listed = []() consteval {
  std::array<Kernel, List().count> used{};
  std::copy_n(List().kernels.begin(), used.size(), used.begin());
  return used;
}();

}  // namespace tilemul::cpu
