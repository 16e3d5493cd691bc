// The kernels of Arm's product of 2 x 8 by 8 x 2 bytes. A few rows are left to the dot product.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#ifdef __clang__
TILEMUL_BEGIN_TARGET("dotprod,i8mm")
#else
TILEMUL_BEGIN_TARGET("arch=armv8.2-a+dotprod+i8mm")
#endif
#include "cpu/isa/neon/dotprod.hpp"
#include "cpu/kernels/word_table.hpp"

namespace tilemul::cpu {
namespace {

struct I8mm : neon::DotProduct<I8mm> {
  static constexpr std::string_view name = "i8mm";

  static Bits load_two_steps(const std::byte* first, const std::byte* second) {
    return Bits(vcombine_u8(vld1_u8(as<std::uint8_t>(first)), vld1_u8(as<std::uint8_t>(second))));
  }
  static Bits add_octet_products(Bits sums, Bits a, Bits b) {
    return Bits(vmmlaq_s32(int32x4_t(sums), int8x16_t(a), int8x16_t(b)));
  }
};

constexpr WordShapes shapes{.dots = {{4, 0, 0, 6}, {4, 0, 0, 6}}};

}  // namespace

constexpr KernelTable i8mm_words = word_table<I8mm, shapes, OctetStep<I8mm>>(&dotprod_words);

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
