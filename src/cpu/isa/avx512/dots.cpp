// AVX-512's dot products: VNNI for bytes, and BF16.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"

namespace tilemul::cpu {
namespace {

struct Bf16 : avx512::F32x16 {
  static constexpr std::string_view name = "avx512_bf16";

  static Vector add_pair_products(Vector sums, Vector a, Vector b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
};

}  // namespace

constexpr KernelTable avx512_vnni_words{avx512::Vnni::name,
                                        listed<avx512::vnni_kernels<avx512::Vnni>>, &avx512::words};
constexpr KernelTable avx512_bf16_words{Bf16::name, listed<avx512::bf16_kernels<Bf16>>,
                                        &avx512_vnni_words};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
