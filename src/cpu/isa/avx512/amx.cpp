// AMX: products of whole tiles, in bf16 and in bytes.
#ifdef __x86_64__

#include "cpu/isa/avx512/vectors.hpp"

TILEMUL_BEGIN_TARGET(TILEMUL_AVX512)
#include "cpu/kernels/matrix_unit.hpp"

namespace tilemul::cpu {
namespace {

struct Amx : avx512::Vnni {
  static constexpr std::string_view name = "amx";
};

/// The intrinsics of g++ 12 take only literal register numbers, and do not say that they read
/// memory, so that it deletes the stores before them.
struct Unit {
  static void configure() { asm volatile("ldtilecfg %0" : : "m"(whole_tiles)); }
  static void release() { asm volatile("tilerelease"); }

  template <int C>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(C));
  }
  template <int T>
  static void load(const std::byte* at, Index stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(at), "r"(stride), "i"(T) : "memory");
  }
  template <int C>
  static void store(std::byte* at, Index stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(at), "r"(stride), "i"(C) : "memory");
  }
  template <Type Left, Type Right, int C, int A, int B>
  static void add_products() {
#define TILEMUL_TILE_DOT(name) \
  asm volatile(name " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(C), "i"(A), "i"(B))
    if constexpr (Left == Type::bf16) TILEMUL_TILE_DOT("tdpbf16ps");
    if constexpr (Left == Type::i8 && Right == Type::i8) TILEMUL_TILE_DOT("tdpbssd");
    if constexpr (Left == Type::i8 && Right == Type::u8) TILEMUL_TILE_DOT("tdpbsud");
    if constexpr (Left == Type::u8 && Right == Type::i8) TILEMUL_TILE_DOT("tdpbusd");
    if constexpr (Left == Type::u8 && Right == Type::u8) TILEMUL_TILE_DOT("tdpbuud");
#undef TILEMUL_TILE_DOT
  }

 private:
  /// The operand of ldtilecfg.
  struct alignas(cache_line) Configuration {
    std::uint8_t palette;
    std::uint8_t start_row;
    std::uint8_t reserved[14];
    std::uint16_t row_bytes[16];
    std::uint8_t rows[16];
  };
  static constexpr Configuration whole_tiles{
      1, 0, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
};

}  // namespace

constexpr KernelTable amx_words{Amx::name, UnitKernels<Amx, Unit>::kernels, &avx512_vnni_words};

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
