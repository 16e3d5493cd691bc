// Arm's dot product of bytes. It is included once a target that has it is open.
#pragma once

#include "cpu/isa/neon/vectors.hpp"

namespace tilemul::cpu::neon {

/// `For` keeps each file's copy apart, since their targets differ.
template <class For>
struct DotProduct : F32x4 {  // NOLINT(bugprone-crtp-constructor-accessibility): no object is made
  using Base = For;
  static constexpr Type quad_type = Type::i8;

  static Bits add_quad_products(Bits sums, Bits b, Bits a) {
    return Bits(vdotq_s32(int32x4_t(sums), int8x16_t(b), int8x16_t(a)));
  }
};

}  // namespace tilemul::cpu::neon
