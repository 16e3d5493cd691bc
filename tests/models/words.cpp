// The wide sets' kernels that read words, on the models.
#include "cpu/isa/avx2/shapes.hpp"
#include "cpu/isa/avx512/shapes.hpp"
#include "cpu/kernels/matrix_unit.hpp"
#include "models/lanes.hpp"
#include "models/sets.hpp"
#include "models/tiles.hpp"

namespace tilemul::test::model {
namespace {

struct AvxVnni : F32<8> {
  static constexpr std::string_view name = "model_of_avx_vnni";
};
struct Avx512 : F32<16> {
  static constexpr std::string_view name = "model_of_avx512";
};
struct Vnni : F32<16> {
  static constexpr std::string_view name = "model_of_avx512_vnni";
};
struct Bf16 : F32<16> {
  static constexpr std::string_view name = "model_of_avx512_bf16";
};
struct Amx : F32<16> {
  static constexpr std::string_view name = "model_of_amx";
};

}  // namespace

using cpu::KernelTable;
using cpu::listed;

constexpr KernelTable avx512_words{Avx512::name, listed<cpu::avx512::word_kernels<Avx512>>,
                                   nullptr};
constexpr KernelTable avx_vnni_words{AvxVnni::name, listed<cpu::avx2::vnni_kernels<AvxVnni>>,
                                     nullptr};
constexpr KernelTable avx512_vnni_words{Vnni::name, listed<cpu::avx512::vnni_kernels<Vnni>>,
                                        nullptr};
constexpr KernelTable avx512_bf16_words{Bf16::name, listed<cpu::avx512::bf16_kernels<Bf16>>,
                                        nullptr};
constexpr KernelTable amx_words{Amx::name, cpu::UnitKernels<Amx, Tiles>::kernels, nullptr};

}  // namespace tilemul::test::model
