// Builds an instruction set's table of passes from its vector struct and the table of types.
#pragma once

#include "cpu/kernels/passes/convert.hpp"
#include "cpu/kernels/passes/elementwise.hpp"
#include "cpu/kernels/passes/packing.hpp"
#include "cpu/kernels/passes/quantizing.hpp"

namespace tilemul::cpu {

template <class Simd, std::size_t Number>
consteval void add_encoding(Passes& table) {
  constexpr auto encoding = static_cast<Encoding>(Number);
  constexpr auto type = static_cast<Type>(Number);
  constexpr bool is_type = is_known(type);
  if constexpr (encoding != Encoding::bits16 || SinglePrecision<Simd>) {
    if constexpr (is_type || encoding == Encoding::bits16) {
      table.encoders[Number] = &encode_strip<Simd, encoding>;
    }
    if constexpr (!is_type || !is_narrow(type)) {
      table.decoders[Number] = &BlockDecoder<Simd, encoding>::run;
    } else if constexpr (SinglePrecision<Simd>) {
      table.word_decoders[Number] = &decode_panels<Simd, type>;
      if constexpr (type == Type::i8 || type == Type::u8)
        table.decoders[Number] = &BlockDecoder<Simd, encoding>::run;
    }
  }
}

/// For code with hundreds of FMAs, a set may have a `compact_fma`: one whose form the compiler
/// chooses, or that is not inlined.
template <class Simd>
struct Compact : Simd {
  using Vector = typename Simd::Vector;
  using Base = Compact;
  static Vector fma(Vector a, Vector b, Vector sum) { return Simd::compact_fma(a, b, sum); }
};

template <class Simd>
consteval Passes passes(const Passes& f32, const Passes& f64) {
  using StepSimd = std::conditional_t<requires { &Simd::compact_fma; }, Compact<Simd>, Simd>;
  Passes table{type_of<typename Simd::Scalar>, Simd::lanes, Simd::main_vectors * Simd::lanes, &f32,
               &f64};
  table.scale = &Steps<Simd>::scale;
  table.spread = &Steps<Simd>::spread;
  table.add_partials = &Steps<Simd>::template add_partials<false>;
  table.add_integer_partials = &Steps<Simd>::template add_partials<true>;
  if constexpr (SinglePrecision<Simd>) {
    table.word_packers = {&pack_rows<Simd, std::uint8_t>, &pack_rows<Simd, std::uint16_t>};
    if constexpr (TransposesHalves<Simd>) {
      table.interleavers = []<int... More>(std::integer_sequence<int, More...>) consteval {
        return decltype(Passes::interleavers){nullptr, nullptr, &interleave<Simd, 2 + More>...};
      }(std::make_integer_sequence<int, 7>());
    }
    table.find_extremes = &Quantizing<Simd>::find_extremes;
    table.quantize_runs = &Quantizing<Simd>::quantize_runs;
  }
  [&]<std::size_t... Numbers>(std::index_sequence<Numbers...>) consteval {
    (add_encoding<Simd, Numbers>(table), ...);
  }(std::make_index_sequence<encoding_count>());
  [&]<std::size_t... Ops>(std::index_sequence<Ops...>) consteval {
    table.steps = {&Steps<StepSimd>::template post_op<static_cast<Op>(Ops)>...};
  }(std::make_index_sequence<op_count>());
  return table;
}

/// The passes over `Simd`, which is one of a set's `F32` and `F64`.
template <class F32, class F64, class Simd>
inline constexpr Passes passes_of =
    passes<Simd>(passes_of<F32, F64, F32>, passes_of<F32, F64, F64>);

}  // namespace tilemul::cpu
