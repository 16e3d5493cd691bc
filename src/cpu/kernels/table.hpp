// Builds an instruction set's table of float kernels from its vector struct and its families.
#pragma once

#include "cpu/kernels/fit.hpp"
#include "cpu/kernels/tile.hpp"

namespace tilemul::cpu {

/// Which of the kernels of `tile.hpp` a family holds.
enum class Duty : std::uint8_t { general, plain, reducing };

/// One row of the kernel table: instantiates every tile shape that `Shapes` allows.
template <class Simd, Access Walking, Encoding From, Heights Shapes, Duty For = Duty::general>
consteval Family family() {
  Family result{Walking, From, Shapes, {}};
  const auto add = [&]<std::size_t Vector, std::size_t Row>() consteval {
    if constexpr (std::cmp_less(Row, Shapes[Vector])) {
      static_assert(require_register_tile<Simd, Row + 1, (Vector + 1) * Simd::lanes>());
      if constexpr (For == Duty::general) {
        result.kernels[Vector][Row] = &multiply_patch<Simd, Row + 1, Vector + 1, Walking, From>;
      } else {
        result.kernels[Vector][Row] = &multiply_short_patch < Simd, Row + 1, Vector + 1,
        For == Duty::reducing > ;
      }
    }
  };
  [&]<std::size_t... Shape>(std::index_sequence<Shape...>) consteval {
    (add.template operator()<Shape / max_tile_rows, Shape % max_tile_rows>(), ...);
  }(std::make_index_sequence<std::size_t{max_tile_vectors} * max_tile_rows>());
  return result;
}

template <class Simd, Heights Shapes, Duty For>
inline constexpr Family short_family =
    // NOLINTNEXTLINE(modernize-avoid-c-style-cast): it mistakes the enumerator for one
    family<Simd, Access::rows, native_encoding<Simd>, Shapes, For>();

/// Small blocks of f64 are too rare to be worth the code, and take the general kernels.
template <class Simd, const auto& Families>
consteval const Family* reducing_family() {
  if constexpr (std::is_same_v<typename Simd::Scalar, float>) {
    return &short_family<Simd, Families[0].heights, Duty::reducing>;
  } else {
    return Families.data();
  }
}

template <class Simd, const auto& Families>
consteval KernelSet kernel_set(std::string_view isa, double fma_rate, const Passes& passes,
                               const PanelSet* panels = nullptr, const KernelSet* half = nullptr) {
  return {.isa = isa,
          .accumulator = type_of<typename Simd::Scalar>,
          .lanes = Simd::lanes,
          .tile_rows = Families[0].height(Simd::tile_vectors),
          .tile_vectors = Simd::tile_vectors,
          .cycles = 1 / (fma_rate * Simd::lanes),
          .families = Families,
          .plain = &short_family<Simd, Families[0].heights, Duty::plain>,
          .reducing = reducing_family<Simd, Families>(),
          .passes = &passes,
          .panels = panels,
          .half = half};
}

}  // namespace tilemul::cpu
