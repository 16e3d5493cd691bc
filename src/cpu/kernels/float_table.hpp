// Builds an instruction set's kernels for floats from its vector struct and its tile shapes.
#pragma once

#include "cpu/kernels/interleaving.hpp"
#include "cpu/kernels/packers/b.hpp"
#include "cpu/kernels/passes/table.hpp"
#include "cpu/kernels/quads.hpp"
#include "cpu/kernels/readers/columns.hpp"
#include "cpu/kernels/readers/dots.hpp"
#include "cpu/kernels/readers/floats.hpp"
#include "cpu/kernels/resident.hpp"
#include "cpu/kernels/row_sweep.hpp"
#include "cpu/kernels/scalar_dots.hpp"
#include "cpu/kernels/short_dots.hpp"
#include "cpu/kernels/table.hpp"

namespace tilemul::cpu {

/// The tile shapes of each way of reading B; all zeros for no such kernels.
struct FloatShapes {
  /// Along N: the accumulator's own type, and the others.
  Heights undecoded{};
  Heights decoding{};
  /// The first again, for at most one chunk.
  Heights one_chunk = undecoded;
  /// The same along K.
  Heights transposing{};
  Heights decoding_and_transposing{};
  /// Separate dot products.
  Heights dotting{};
};

template <class Simd, Access Walking, Encoding From, bool Copies>
struct FloatReading {
  /// In the order of `Access`.
  template <int Height, int Vectors>
  using Reader = std::tuple_element_t<
      static_cast<std::size_t>(Walking),
      std::tuple<
          InterleavedReader<Simd, Height, Vectors, Copies, From>,
          InterleavedReader<Simd, Height, Vectors, Copies, Encoding::bf16_even, Encoding::bf16_odd>,
          void, ColumnReader<Simd, Height, Vectors, From>, ChunkReader<Simd, Height, Vectors, From>,
          DotReader<Simd, Height, Vectors, FloatRuns<Simd, From>>>>;
};

/// One way of reading one encoding of B, in every tile shape that `Shapes` allows.
template <class Simd, Access Walking, Encoding From, Heights Shapes, Duty For>
consteval Kernel float_kernel() {
  return with_micro_kernels<Simd, FloatReading<Simd, Walking, From, For == Duty::copying>, Shapes,
                            For>({.isa = Simd::name, .access = Walking, .b = From});
}

template <class Simd, Heights Shapes, Duty For>
inline constexpr Kernel variant =
    float_kernel<Simd, Access::rows, native_encoding<Simd>, Shapes, For>();  // NOLINT(*-cast)

template <class Simd, FloatShapes Shapes, Duty For>
struct FloatKernels : KernelList {
  consteval FloatKernels() {
    if constexpr (For == Duty::general || !EmulatesFma<Simd>) add_all();
  }

 private:
  consteval void add_all() {
    add_encoding<native_encoding<Simd>, Shapes.undecoded, Shapes.transposing>();
    if constexpr (SinglePrecision<Simd> && Shapes.decoding[0] > 0) {
      add_encoding<Encoding::f16, Shapes.decoding, Shapes.decoding_and_transposing>();
      add_encoding<Encoding::bf16, Shapes.decoding, Shapes.decoding_and_transposing>();
      add_one<Access::pairs, Encoding::bf16, Shapes.decoding>();
      if constexpr (For == Duty::general) add_others();
    }
    if constexpr (For == Duty::general) {
      constexpr Duty plain = EmulatesFma<Simd> ? Duty::general : Duty::plain;
      kernels[0].plain = &variant<Simd, Shapes.one_chunk, plain>;
      if constexpr (!EmulatesFma<Simd>) kernels[0].sweeping = &RowSweep<Simd>::run;
      if constexpr (FusesBroadcasts<Simd> && SinglePrecision<Simd>) {
        kernels[0].resident = resident_kernels<Simd>;
        kernels[0].interleaving = interleaving_kernels<Simd>;
      }
      if constexpr (HoldsQuads<Simd>) add(quad_kernel<Simd>());
    }
  }

  static constexpr Heights one_row{1};
  /// The rarer ways of reading along K are not worth their code at a second width.
  static constexpr bool leaves_rare_to_half = TransposesHalves<Simd>;

  template <Access Walking, Encoding From, Heights Own>
  consteval void add_one() {
    if constexpr (Own[0] > 0 && (For == Duty::general || !traits_of(Walking).runs_along_k)) {
      add(float_kernel<Simd, Walking, From, (For == Duty::general ? Own : Shapes.undecoded),
                       For>());
    }
  }

  template <Encoding From, Heights AlongN, Heights AlongK>
  consteval void add_encoding() {
    add_one<Access::rows, From, AlongN>();
    add_one<Access::columns, From, AlongK>();
    if constexpr (For == Duty::general && AlongK[0] > 0 && From == native_encoding<Simd> &&
                  !EmulatesFma<Simd>)
      kernels[count - 1].shallow = &ScalarDots<Simd>::run;
    if constexpr (!leaves_rare_to_half && Shapes.dotting[0] > 0)
      add_one<Access::chunks, From, one_row>();
    if constexpr (!leaves_rare_to_half || From == native_encoding<Simd>)
      add_one<Access::dot, From, Shapes.dotting>();
    if constexpr (Simd::lanes >= 8 && For == Duty::general && Shapes.dotting[0] > 0 &&
                  From == native_encoding<Simd>) {
      constexpr int rows = MasksBytes<Simd> ? 4 : 2;
      ShortDots<Simd, FloatRuns<Simd, From>, rows>::add_to(kernels[count - 1]);
    }
  }

  /// tf32, and the first kernel again behind a widener for each narrow type.
  consteval void add_others() {
    if constexpr (Shapes.transposing[0] > 0)
      add_one<Access::rows, Encoding::tf32, Shapes.decoding>();
    if constexpr (!leaves_rare_to_half)
      add_one<Access::columns, Encoding::tf32, Shapes.decoding_and_transposing>();
    for_each_narrow_type([&]<Type Of>() consteval {
      for (const bool is_scaled : {false, true}) {
        Kernel kernel = kernels[0];
        kernel.b = encoding_of(Of);
        kernel.is_scaled = is_scaled;
        kernel.widen =
            is_scaled ? &widen_to_floats<Simd, Of, true> : &widen_to_floats<Simd, Of, false>;
        kernel.widened_bits = 32;
        add(kernel);
      }
    });
  }
};

template <class Simd, FloatShapes Shapes>
consteval KernelSet kernel_set(const Passes& passes, const KernelTable* words,
                               const KernelSet* half) {
  // Small blocks of f64 are too rare to be worth the code, and take the general kernels.
  constexpr Duty reduces =
      SinglePrecision<Simd> && !EmulatesFma<Simd> ? Duty::reducing : Duty::general;
  return {.isa = Simd::name,
          .accumulator = type_of<typename Simd::Scalar>,
          .lanes = Simd::lanes,
          .main_rows = Shapes.undecoded[Simd::main_vectors - 1],
          .main_vectors = Simd::main_vectors,
          // Roughly what emulation costs; it only decides how soon more threads pay.
          .fma_slowness = EmulatesFma<Simd> ? 20.0 : 1.0,
          .floats = listed<FloatKernels<Simd, Shapes, Duty::general>>,
          .reducing = &variant<Simd, Shapes.one_chunk, reduces>,
          .copying = listed<FloatKernels<Simd, Shapes, Duty::copying>>,
          .passes = &passes,
          .words = words,
          .half = half};
}

template <class F32, class F64, FloatShapes F32Shapes, FloatShapes F64Shapes = F32Shapes>
consteval Isa isa_of(const KernelTable& words, std::array<const KernelSet*, 2> halves = {}) {
  return {F32::name, kernel_set<F32, F32Shapes>(passes_of<F32, F64, F32>, &words, halves[0]),
          kernel_set<F64, F64Shapes>(passes_of<F32, F64, F64>, nullptr, halves[1])};
}

}  // namespace tilemul::cpu
