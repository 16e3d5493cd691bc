// AVX-512's kernels for narrow weights, and its dot products: VNNI for bytes, and BF16.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"

namespace tilemul::cpu {
namespace {

struct Bf16 : avx512::F32x16 {
  static constexpr std::string_view name = "avx512_bf16";

  static Vector add_pair_products(Vector sums, Vector a, Vector b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), TILEMUL_OR_MEMORY("v")(b));
    return sums;
  }
};

}  // namespace

constexpr KernelTable avx512::words = word_table<avx512::F32x16, avx512::word_shapes>(nullptr);
constexpr KernelTable avx512_vnni_words =
    word_table<avx512::Vnni, avx512::vnni_shapes>(&avx512::words);
constexpr KernelTable avx512_bf16_words = word_table<Bf16, avx512::bf16_shapes>(&avx512_vnni_words);

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
