// Builds an instruction set's kernels for floats from its vector struct and its tile shapes.
#pragma once

#include "cpu/kernels/packers/b.hpp"
#include "cpu/kernels/readers/dots.hpp"
#include "cpu/kernels/readers/floats.hpp"
#include "cpu/kernels/table.hpp"

namespace tilemul::cpu {

/// Which of the micro-kernels of `micro_kernel.hpp` a descriptor holds.
enum class Duty : std::uint8_t { general, plain, reducing, copying };

template <class Simd, Access Walking, Encoding From, Duty For>
struct FloatReading {
  template <int Height, int Vectors>
  static consteval auto reader() {
    constexpr bool copies = For == Duty::copying;
    if constexpr (Walking == Access::rows) {
      return std::type_identity<InterleavedReader<Simd, Height, Vectors, copies, From>>();
    } else if constexpr (Walking == Access::pairs) {
      return std::type_identity<InterleavedReader<Simd, Height, Vectors, copies,
                                                  Encoding::bf16_even, Encoding::bf16_odd>>();
    } else if constexpr (Walking == Access::columns) {
      return std::type_identity<ColumnReader<Simd, Height, Vectors, From>>();
    } else if constexpr (Walking == Access::chunks) {
      return std::type_identity<ChunkReader<Simd, Height, Vectors, From>>();
    } else {
      return std::type_identity<DotReader<Simd, Height, Vectors, From>>();
    }
  }

  template <int Height, int Vectors>
  static constexpr MicroKernel micro_kernel = []() consteval {
    using Reader = typename decltype(reader<Height, Vectors>())::type;
    if constexpr (For == Duty::plain || For == Duty::reducing) {
      return &multiply_short_patch<Simd, Height, Vectors, Reader, (For == Duty::reducing)>;
    } else {
      return &multiply_patch<Simd, Height, Vectors, Reader>;
    }
  }();
};

/// One way of reading one encoding of B, in every tile shape that `Shapes` allows.
template <class Simd, Access Walking, Encoding From, Heights Shapes, Duty For = Duty::general>
consteval Kernel floats() {
  return with_micro_kernels<Simd, FloatReading<Simd, Walking, From, For>, Shapes>(
      {.isa = Simd::name, .access = Walking, .b = From, .heights = {}});
}

/// `Own`, whose first reads rows of f32, and that one again behind a widener for each narrow type.
template <class Simd, const auto& Own>
consteval KernelList with_wideners() {
  KernelList list;
  for (const Kernel& kernel : Own) list.add(kernel);
  for_each_narrow_type([&]<Type Of>() consteval {
    for (const bool is_scaled : {false, true}) {
      Kernel kernel = Own[0];
      kernel.b = encoding_of(Of);
      kernel.is_scaled = is_scaled;
      kernel.widen =
          is_scaled ? &widen_to_floats<Simd, Of, true> : &widen_to_floats<Simd, Of, false>;
      kernel.widened_bits = 32;
      list.add(kernel);
    }
  });
  return list;
}

template <class Simd, Heights Shapes>
struct ShortKernels {
  static constexpr Encoding native = native_encoding<Simd>;
  static constexpr Kernel plain = floats<Simd, Access::rows, native, Shapes, Duty::plain>();
  /// Small blocks of f64 are too rare to be worth the code, and take the general kernels.
  static constexpr Kernel reducing =
      floats<Simd, Access::rows, native, Shapes,
             SinglePrecision<Simd> && !EmulatesFma<Simd> ? Duty::reducing : Duty::general>();
};

/// The copying twins of the kernels that read B along N, in the main tile's shape alone.
template <class Simd, const auto& Kernels>
class CopyingKernels {
  static constexpr int rows = Kernels[0].height();

  template <std::size_t Number>
  static constexpr MicroKernel twin =
      FloatReading<Simd, Kernels[Number].access, Kernels[Number].b,
                   Duty::copying>::template micro_kernel<rows, Simd::tile_vectors>;

  template <std::size_t Number>
  static constexpr auto micro = []() consteval {
    std::array<MicroKernel, rows> all{};
    all.back() = twin<Number>;
    return all;
  }();

 public:
  static consteval KernelList list() {
    KernelList list;
    const auto add = [&]<std::size_t Number>() consteval {
      constexpr Kernel kernel = Kernels[Number];
      if constexpr (!traits_of(kernel.access).runs_along_k && !kernel.widens() &&
                    kernel.b != Encoding::tf32) {
        Kernel& added = list.kernels[list.count++] = kernel;
        added.heights = added.first_micro = {};
        added.heights[Simd::tile_vectors - 1] = rows;
        added.micro = micro<Number>.data();
      }
    };
    [&]<std::size_t... Number>(std::index_sequence<Number...>) consteval {
      (add.template operator()<Number>(), ...);
    }(std::make_index_sequence<Kernels.size()>());
    return list;
  }
};

template <class Simd, const auto& Kernels>
consteval KernelSet kernel_set(const Passes& passes, const KernelTable* words = nullptr,
                               const KernelSet* half = nullptr, double fma_slowness = 1) {
  using Short = ShortKernels<Simd, Kernels[0].heights>;
  return {.isa = Simd::name,
          .accumulator = type_of<typename Simd::Scalar>,
          .lanes = Simd::lanes,
          .tile_rows = Kernels[0].height(),
          .tile_vectors = Simd::tile_vectors,
          .fma_slowness = fma_slowness,
          .floats = Kernels,
          .plain = &Short::plain,
          .reducing = &Short::reducing,
          .copying = listed<CopyingKernels<Simd, Kernels>::list>,
          .passes = &passes,
          .words = words,
          .half = half};
}

}  // namespace tilemul::cpu
