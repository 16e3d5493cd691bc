// Builds the kernels that read packed words, from a vector struct and the tile shapes of each kind.
#pragma once

#include "cpu/kernels/codecs/parts.hpp"
#include "cpu/kernels/packers/a.hpp"
#include "cpu/kernels/packers/b.hpp"
#include "cpu/kernels/readers/integers.hpp"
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
                .heights = {},
                .prefetch_period = is_scaled ? 32 : 64,
                .pack_a = &APack<Simd, Format, Step::is_crossed>::run,
                .b_offset = Parts::offset,
                .always_has_terms = Step::is_crossed,
                .multiply_cost = Step::cost};
  if constexpr (requires { &Step::add_column_term; })
    kernel.widen = &IntegerWidening<Simd, Step, Parts>::run;
  return kernel;
}

/// Each function adds one kind of kernel for every type that it can serve.
template <class Simd>
class WordKernels : public KernelList {
 public:
  template <Heights Shapes>
  consteval void add_narrow_floats() {
    for_each_narrow_type([&]<Type Of>() consteval {
      const auto add_one = [&]<bool Scaled>() consteval {
        add(with_micro_kernels<Simd, NarrowReading<Of, Scaled>, Shapes>({.isa = Simd::name,
                                                                         .access = Access::words,
                                                                         .b = encoding_of(Of),
                                                                         .is_scaled = Scaled,
                                                                         .heights = {},
                                                                         .prefetch_period = 32,
                                                                         .reads_tail = false,
                                                                         .decode_cost = 2.5}));
      };
      add_one.template operator()<false>();
      add_one.template operator()<true>();
    });
  }

  /// Any integers, in 16 bits. `NibblesToo` also decodes 4 bits in registers.
  template <StepShapes Shapes, bool NibblesToo = false>
  consteval void add_halves() {
    for_each_narrow_type([&]<Type Of>() consteval {
      if constexpr (traits(Of).is_integer()) {
        constexpr bool bytes = traits(Of).bits == 8;
        constexpr AFormat format = bytes ? AFormat::i16_for_bytes : AFormat::i16_for_nibbles;
        add_stored<CrossedStep<Simd>, HalfParts<Simd, Of>, format, Of, Shapes>();
        if constexpr (bytes || NibblesToo)
          add_decoding<HalfStep<Simd>, HalfParts<Simd, Of>, format, Of, Shapes.decoding>();
      }
    });
  }

  template <class Step, StepShapes Shapes>
  consteval void add_nibbles() {
    for_each_narrow_type([&]<Type Of>() consteval {
      if constexpr (traits(Of).is_integer() && traits(Of).bits == 4) {
        using Parts = NibbleParts<Simd, Of>;
        add_stored<Step, Parts, AFormat::i8_for_nibbles, Of, Shapes>();
        add_decoding<Step, Parts, AFormat::i8_for_nibbles, Of, Shapes.decoding>();
      }
    });
  }

  /// B has, or is given, the sign that the instruction takes with a signed A.
  template <class Step, StepShapes Shapes>
  consteval void add_bytes() {
    constexpr Type own = Simd::quad_type;
    constexpr Type other = own == Type::u8 ? Type::i8 : Type::u8;
    add_stored<Step, ByteParts<Simd, own, own>, AFormat::i8, own, Shapes>();
    add_stored<Step, ByteParts<Simd, other, own>, AFormat::i8, other, Shapes>();
    add_decoding<Step, ByteParts<Simd, other, own>, AFormat::i8, other, Shapes.decoding>();
    if constexpr (own == Type::u8) {
      add_stored<QuadStep<Simd, true>, ByteParts<Simd, other, other>, AFormat::u8, other,
                 StepShapes{.exact = Shapes.exact}>();
    }
  }

  template <Heights Shapes>
  consteval void add_bf16() {
    add(with_micro_kernels<Simd, Bf16Reading, Shapes>({.isa = Simd::name,
                                                       .access = Access::words,
                                                       .a = AFormat::bf16,
                                                       .b = Encoding::bf16,
                                                       .heights = {},
                                                       .prefetch_period = 32,
                                                       .multiply_cost = Bf16Step<Simd>::cost}));
  }

 private:
  template <Type Of, bool Scaled>
  struct NarrowReading {
    template <int Height, int Vectors>
    static constexpr MicroKernel micro_kernel =
        &multiply_patch_by_calls<Simd, Height, Vectors,
                                 NarrowReader<Simd, Height, Vectors, Of, Scaled>>;
  };

  struct Bf16Reading {
    template <int Height, int Vectors>
    static constexpr MicroKernel micro_kernel = &multiply_patch<
        Simd, Height, Vectors,
        WordReader<Simd, Height, Vectors, Bf16Step<Simd>, StoredParts<Simd, 16>, true>>;
  };

  template <class Step, class Parts, bool Scaled>
  struct IntegerReading {
    /// Only an exact sum of bytes can have A in place.
    static constexpr bool tails =
        !Scaled && Step::words == 2 && Step::burst == 0 && Parts::bits == 8;

    template <int Height, int Vectors>
    static constexpr MicroKernel micro_kernel = []() consteval {
      using Reader = IntegerReader<Simd, Height, Vectors, Step, Parts, Scaled, tails>;
      // The tiles of large products keep their sums in registers all the way to C.
      if constexpr (Parts::is_stored && Step::burst == 0 && Vectors == Simd::tile_vectors &&
                    (!Scaled || Reader::holds_chains)) {
        return &multiply_patch<Simd, Height, Vectors, Reader>;
      } else {
        return &multiply_patch_by_calls<Simd, Height, Vectors, Reader>;
      }
    }();
  };

  /// The micro-kernels read `Read`, and B is widened unless that is just what `Parts` give.
  template <class Step, class Parts, class Read, AFormat Format, Type Of, bool Scaled,
            Heights Shapes>
  consteval void add_integers() {
    if constexpr (Shapes[0] > 0) {
      using Reading = IntegerReading<Step, Read, Scaled>;
      Kernel kernel = integer_descriptor<Simd, Step, Parts, Format, Of>(Scaled);
      if (!std::is_same_v<Parts, Read> || Step::row_unit > 1) kernel.widened_bits = Read::bits;
      kernel.decode_cost = Read::is_stored ? 0 : 0.3;
      kernel.reads_tail = Reading::tails;
      add(with_micro_kernels<Simd, Reading, Shapes>(kernel));
    }
  }

  template <class Step, class Parts, AFormat Format, Type Of, StepShapes Shapes>
  consteval void add_stored() {
    using Read = StoredParts<Simd, 4 * Step::words>;
    add_integers<Step, Parts, Read, Format, Of, false, Shapes.exact>();
    add_integers<Step, Parts, Read, Format, Of, true, Shapes.scaled>();
  }

  template <class Step, class Parts, AFormat Format, Type Of, Heights Shapes>
  consteval void add_decoding() {
    add_integers<Step, Parts, Parts, Format, Of, false, Shapes>();
    add_integers<Step, Parts, Parts, Format, Of, true, Shapes>();
  }
};

}  // namespace tilemul::cpu
