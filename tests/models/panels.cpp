// The wide sets' panel kernels, on the models.
#include "cpu/isa/avx2/shapes.hpp"
#include "cpu/isa/avx512/shapes.hpp"
#include "cpu/kernels/tile_panels.hpp"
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

using cpu::PanelSet;
using cpu::PanelTable;
using cpu::avx512::vnni_shapes;

constexpr PanelSet avx512_panels = PanelTable<Avx512, cpu::avx512::panel_shapes>::set();
constexpr PanelSet avx_vnni_panels = PanelTable<AvxVnni, cpu::avx2::vnni_shapes>::set();
constexpr PanelSet avx512_vnni_panels = PanelTable<Vnni, vnni_shapes>::set();
constexpr PanelSet avx512_bf16_panels{Bf16::name, cpu::pair_families<Bf16, vnni_shapes>, nullptr};
constexpr PanelSet amx_panels{Amx::name, cpu::TileTable<Amx, Tiles>::families, nullptr};

}  // namespace tilemul::test::model
