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
using cpu::word_table;

constexpr KernelTable avx512_words = word_table<Avx512, cpu::avx512::word_shapes>(nullptr);
constexpr KernelTable avx_vnni_words = word_table<AvxVnni, cpu::avx2::vnni_shapes>(nullptr);
constexpr KernelTable avx512_vnni_words = word_table<Vnni, cpu::avx512::vnni_shapes>(nullptr);
constexpr KernelTable avx512_bf16_words = word_table<Bf16, cpu::avx512::bf16_shapes>(nullptr);
constexpr KernelTable amx_words{Amx::name, cpu::UnitKernels<Amx, Tiles>::kernels, nullptr};

}  // namespace tilemul::test::model
