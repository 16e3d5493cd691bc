// AVX2's kernels for narrow weights, and AVX-VNNI's dot products of bytes.
#ifdef __x86_64__

#include "cpu/isa/avx2/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX2)
#include "cpu/isa/avx2/shapes.hpp"

namespace tilemul::cpu {
namespace {

struct Vnni : avx2::F32x8 {
  static constexpr std::string_view name = "avx_vnni";
  static constexpr Type quad_type = Type::u8;

  // Without the prefix it would be AVX-512's instruction, which these CPUs may lack.
  static Bits add_quad_products(Bits sums, Bits b, Bits a) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(b), "x"(a));
    return sums;
  }
};

}  // namespace

constexpr KernelTable avx2::words = word_table<avx2::F32x8, avx2::word_shapes>(nullptr);
constexpr KernelTable avx_vnni_words = word_table<Vnni, avx2::vnni_shapes>(&avx2::words);

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
