// Builds the kernels that read packed words, from a vector struct and the tile shapes of each kind.
#pragma once

#include "cpu/kernels/codecs/parts.hpp"
#include "cpu/kernels/packers/a.hpp"
#include "cpu/kernels/packers/b.hpp"
#include "cpu/kernels/readers/columns.hpp"
#include "cpu/kernels/readers/dots.hpp"
#include "cpu/kernels/readers/integers.hpp"
#include "cpu/kernels/readers/zipped.hpp"
#include "cpu/kernels/shallow.hpp"
#include "cpu/kernels/short_dots.hpp"
#include "cpu/kernels/steps/dots.hpp"
#include "cpu/kernels/table.hpp"

namespace tilemul::cpu {

/// The tile shapes of one dot step; all zeros for no such kernels.
struct StepShapes {
  /// B is read as it is stored, or as it was widened.
  Heights exact{};
  Heights scaled{};
  /// B is taken apart in registers, which leaves fewer for the sums.
  Heights decoding{};
};

/// The descriptor of integers that `Parts` make fit for `Step`, without its micro-kernels.
template <class Simd, class Step, class Parts, AFormat Format, Type Of>
consteval Kernel integer_descriptor(bool is_scaled) {
  Kernel kernel{.isa = Simd::name,
                .access = Access::words,
                .a = Format,
                .b = encoding_of(Of),
                .is_scaled = is_scaled,
                .pack_a = &APack<typename Simd::Base, Format, Step::is_crossed>::run,
                .b_offset = Parts::offset,
                .always_has_terms = Step::is_crossed,
                .multiply_cost = Step::cost};
  if constexpr (requires { &Step::add_column_term; })
    kernel.widen = &IntegerWidening<Simd, Step, Parts>::run;
  return kernel;
}

template <class Simd, Access Walking>
struct UnpackedBf16Reading {
  template <int Height, int Vectors>
  using Reader = std::conditional_t<Walking == Access::rows, ZippingReader<Simd, Height, Vectors>,
                                    PairColumnReader<Simd, Height, Vectors>>;
};

template <class Simd, Access Walking, Heights Shapes, Duty For = Duty::general>
consteval Kernel unpacked_bf16_kernel() {
  return with_micro_kernels<Simd, UnpackedBf16Reading<Simd, Walking>, Shapes, For>(
      {.isa = Simd::name,
       .access = Walking,
       .a = AFormat::bf16,
       .b = Encoding::bf16,
       .multiply_cost = Bf16Step<Simd>::cost});
}

template <class Simd, Heights Shapes>
inline constexpr Kernel plain_zipping =
    unpacked_bf16_kernel<Simd, Access::rows, Shapes, Duty::plain>();  // NOLINT(*-cast)

/// The kinds of kernel that a set has, each for every type that it can serve.
struct WordShapes {
  /// Floats against a narrow B.
  Heights narrow_floats{};
  /// Any integers in 16 bits; bytes against 4 bits; and bytes, by the set's dot instruction.
  StepShapes halves{};
  StepShapes nibbles{};
  StepShapes dots{};
  /// bf16 by its dot instruction, from packed words, and from rows and columns of B.
  Heights bf16{};
  Heights bf16_rows{};
  Heights bf16_columns{};
  /// Separate dot products of bytes, and of bf16, where both operands lie along K.
  Heights byte_runs{};
  Heights bf16_runs{};
  /// The rows of a shallow kernel for bytes that needs no dot instruction.
  int split_rows = 0;
};

template <class Simd, WordShapes Shapes, class Dot>
class WordKernels : public KernelList {
 public:
  consteval WordKernels() {
    for_each_narrow_type([&]<Type Of>() consteval {
      add_narrow_floats<Of, false>();
      add_narrow_floats<Of, true>();
      if constexpr (traits(Of).is_integer()) add_halves<Of>();
      if constexpr (traits(Of).is_integer() && traits(Of).bits == 4) {
        add_both<NibbleStep<Simd>, NibbleParts<Simd, Of>, AFormat::i8_for_nibbles, Of,
                 Shapes.nibbles>();
        add_both<Dot, NibbleParts<Simd, Of>, AFormat::i8_for_nibbles, Of, Shapes.dots>();
      }
    });
    if constexpr (Shapes.dots.exact[0] > 0) add_bytes();
    if constexpr (Shapes.bf16[0] > 0) {
      Kernel kernel{.isa = Simd::name,
                    .access = Access::words,
                    .a = AFormat::bf16,
                    .b = Encoding::bf16,
                    .multiply_cost = Bf16Step<Simd>::cost};
      ShallowKernel<Simd, Bf16Step<Simd>>::add_to(kernel);
      add(with_micro_kernels<Simd, Bf16Reading, Shapes.bf16>(kernel));
    }
    if constexpr (Shapes.bf16_rows[0] > 0) {
      Kernel kernel = unpacked_bf16_kernel<Simd, Access::rows, Shapes.bf16_rows>();
      kernel.plain = &plain_zipping<Simd, Heights{Shapes.bf16_rows[0]}>;
      add(kernel);
    }
    if constexpr (Shapes.bf16_columns[0] > 0)
      add(unpacked_bf16_kernel<Simd, Access::columns, Shapes.bf16_columns>());
    add_for_stored_bytes<AFormat::i8, Type::i8>();
    add_for_stored_bytes<AFormat::i8, Type::u8>();
    add_for_stored_bytes<AFormat::u8, Type::i8>();
    add_for_stored_bytes<AFormat::u8, Type::u8>();
    if constexpr (Shapes.bf16_runs[0] > 0)
      add_runs<Bf16Runs<Simd>, Shapes.bf16_runs>(AFormat::bf16, Type::bf16, Bf16Step<Simd>::cost);
  }

 private:
  template <Type Of, bool Scaled>
  consteval void add_narrow_floats() {
    const Kernel kernel{.isa = Simd::name,
                        .access = Access::words,
                        .b = encoding_of(Of),
                        .is_scaled = Scaled,
                        .reads_tail = false,
                        .decode_cost = 2.5};
    if constexpr (Shapes.narrow_floats[0] > 0)
      add(with_micro_kernels<Simd, NarrowReading<Of, Scaled>, Shapes.narrow_floats>(kernel));
  }

  template <Type Of>
  consteval void add_halves() {
    constexpr bool bytes = traits(Of).bits == 8;
    constexpr AFormat format = bytes ? AFormat::i16_for_bytes : AFormat::i16_for_nibbles;
    add_stored<CrossedStep<Simd>, HalfParts<Simd, Of>, format, Of, Shapes.halves>();
    if constexpr (bytes || Shapes.nibbles.decoding[0] == 0)
      add_decoding<HalfStep<Simd>, HalfParts<Simd, Of>, format, Of, Shapes.halves.decoding>();
  }

  /// B has, or is given, the sign that the instruction takes with a signed A.
  consteval void add_bytes() {
    constexpr Type own = Simd::quad_type;
    constexpr Type other = own == Type::u8 ? Type::i8 : Type::u8;
    add_stored<Dot, ByteParts<Simd, own, own>, AFormat::i8, own, Shapes.dots>();
    add_both<Dot, ByteParts<Simd, other, own>, AFormat::i8, other, Shapes.dots>();
    if constexpr (own == Type::u8) {
      add_stored<QuadStep<Simd, true>, ByteParts<Simd, other, other>, AFormat::u8, other,
                 StepShapes{.exact = Shapes.dots.exact}>();
    }
  }

  template <AFormat Format, Type Of>
  consteval void add_for_stored_bytes() {
    constexpr Type a = Format == AFormat::u8 ? Type::u8 : Type::i8;
    if constexpr (Shapes.byte_runs[0] > 0 && Shapes.dots.exact[0] > 0) {
      add_runs<QuadRuns<Simd, a, Of>, Shapes.byte_runs>(Format, Of, Dot::cost);
    } else if constexpr (Shapes.byte_runs[0] > 0) {
      add_runs<HalfRuns<Simd, a, Of>, Shapes.byte_runs>(Format, Of, HalfStep<Simd>::cost);
    }
    if constexpr (Shapes.split_rows > 0) {
      using Step = SplitStep<Simd, a, Of>;
      add({.isa = Simd::name,
           .access = Access::words,
           .a = Format,
           .b = encoding_of(Of),
           .heights = {Shapes.split_rows, Shapes.split_rows},
           .vectors = 2,
           .multiply_cost = Step::cost});
      ShallowKernel<Simd, Step, Shapes.split_rows>::add_to(kernels[count - 1]);
    }
  }

  template <class Runs, Heights Own>
  consteval void add_runs(AFormat format, Type of, double cost) {
    add(with_micro_kernels<Simd, RunReading<Runs>, Own>({.isa = Simd::name,
                                                         .access = Access::dot,
                                                         .a = format,
                                                         .b = encoding_of(of),
                                                         .multiply_cost = cost}));
    if constexpr (MasksBytes<Simd>) ShortDots<Simd, Runs, 1>::add_to(kernels[count - 1]);
  }

  template <class Runs>
  struct RunReading {
    template <int Height, int Vectors>
    using Reader = DotReader<Simd, Height, Vectors, Runs>;
  };

  template <Type Of, bool Scaled>
  struct NarrowReading {
    template <int Height, int Vectors>
    using Reader = NarrowReader<Simd, Height, Vectors, Of, Scaled>;
  };

  struct Bf16Reading {
    template <int Height, int Vectors>
    using Reader = WordReader<Simd, Height, Vectors, Bf16Step<Simd>, StoredParts<Simd, 16>, true>;
  };

  template <class Step, class Parts, bool Scaled, bool Tails>
  struct IntegerReading {
    template <int Height, int Vectors>
    using Reader = IntegerReader<Simd, Height, Vectors, Step, Parts, Scaled, Tails>;
  };

  /// The micro-kernels read `Read`, and B is widened unless that is just what `Parts` give.
  template <class Step, class Parts, class Read, AFormat Format, Type Of, bool Scaled, Heights Own>
  consteval void add_integers() {
    if constexpr (Own[0] > 0) {
      // Only an exact sum of bytes can have A in place.
      constexpr bool tails = !Scaled && Step::words == 2 && Step::burst == 0 && Read::bits == 8;
      using Reading = IntegerReading<Step, Read, Scaled, tails>;
      Kernel kernel = integer_descriptor<Simd, Step, Parts, Format, Of>(Scaled);
      if (!std::is_same_v<Parts, Read> || Step::row_unit > 1) kernel.widened_bits = Read::bits;
      kernel.decode_cost = Read::is_stored ? 0 : 0.24;
      kernel.reads_tail = tails;
      if constexpr (tails && std::is_same_v<Parts, Read> && Simd::lanes >= panel_width / 2)
        ShallowKernel<Simd, Step>::add_to(kernel);
      add(with_micro_kernels<Simd, Reading, Own>(kernel));
    }
  }

  template <class Step, class Parts, AFormat Format, Type Of, StepShapes Own>
  consteval void add_stored() {
    using Read = StoredParts<Simd, 4 * Step::words>;
    add_integers<Step, Parts, Read, Format, Of, false, Own.exact>();
    add_integers<Step, Parts, Read, Format, Of, true, Own.scaled>();
  }

  template <class Step, class Parts, AFormat Format, Type Of, Heights Own>
  consteval void add_decoding() {
    add_integers<Step, Parts, Parts, Format, Of, false, Own>();
    add_integers<Step, Parts, Parts, Format, Of, true, Own>();
  }

  template <class Step, class Parts, AFormat Format, Type Of, StepShapes Own>
  consteval void add_both() {
    add_stored<Step, Parts, Format, Of, Own>();
    add_decoding<Step, Parts, Format, Of, Own.decoding>();
  }
};

template <class Simd, WordShapes Shapes, class Dot = QuadStep<Simd>>
consteval KernelTable word_table(const KernelTable* base) {
  return {Simd::name, listed<WordKernels<Simd, Shapes, Dot>>, base};
}

}  // namespace tilemul::cpu
