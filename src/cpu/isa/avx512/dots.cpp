// AVX-512's dot products: VNNI for bytes, and BF16.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/isa/avx512/shapes.hpp"
#include "cpu/kernels/pair_panels.hpp"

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

constexpr PanelSet avx512_vnni_panels =
    PanelTable<avx512::Vnni, avx512::vnni_shapes>::set(&avx512::panels);
constexpr PanelSet avx512_bf16_panels{Bf16::name, pair_families<Bf16, avx512::vnni_shapes>,
                                      &avx512_vnni_panels};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
