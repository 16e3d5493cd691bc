// Arm's products of bytes. The instructions are written out so that they need no target of their
// own.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu {
namespace {

struct Dotprod : neon::F32x4 {
  static constexpr std::string_view name = "dotprod";
  static constexpr Type quad_type = Type::i8;

  static Bits add_quad_products(Bits sums, Bits b, Bits a) {
    asm(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(b), "w"(a));
    return sums;
  }
};

/// Multiplies 2 x 8 by 8 x 2 bytes. A few rows are left to the dot product.
struct I8mm : Dotprod {
  static constexpr std::string_view name = "i8mm";

  static Bits load_two_steps(const std::byte* first, const std::byte* second) {
    return Bits(vcombine_u8(vld1_u8(as<std::uint8_t>(first)), vld1_u8(as<std::uint8_t>(second))));
  }
  static Bits add_octet_products(Bits sums, Bits a, Bits b) {
    asm(".arch armv8.2-a+i8mm\nsmmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
  }
};

// Three rows leave room for their chains, which then stay in registers too.
constexpr WordShapes dotprod_shapes{.dots = {{4, 0, 0, 6}, {3, 0, 0, 3}, {4, 0, 0, 4}}};
constexpr WordShapes i8mm_shapes{.dots = {{4, 0, 0, 6}, {4, 0, 0, 6}}};

}  // namespace

constexpr KernelTable dotprod_words = word_table<Dotprod, dotprod_shapes>(&neon::words);
constexpr KernelTable i8mm_words = word_table<I8mm, i8mm_shapes, OctetStep<I8mm>>(&dotprod_words);

}  // namespace tilemul::cpu

#endif
