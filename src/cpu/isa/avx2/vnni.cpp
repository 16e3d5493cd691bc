// AVX-VNNI: dot products of bytes in 256 bits.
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

constexpr KernelTable avx_vnni_words{Vnni::name, listed<avx2::vnni_kernels<Vnni>>, &avx2::words};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
