// The kernels of Arm's dot product of bytes.
#ifdef __aarch64__

#include "cpu/isa/neon/vectors.hpp"

#ifdef __clang__
TILEMUL_BEGIN_TARGET("dotprod")
#else
TILEMUL_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
#include "cpu/isa/neon/dotprod.hpp"
#include "cpu/kernels/panel_table.hpp"

namespace tilemul::cpu {
namespace {

struct Dotprod : neon::DotProduct<Product::quads> {
  static constexpr std::string_view name = "dotprod";
};

constexpr PanelShapes shapes{.in_place_rows = 4, .staged_rows = 6, .product = Product::quads};

}  // namespace

constexpr PanelSet dotprod_panels = PanelTable<Dotprod, shapes>::set(&neon::panels);

}  // namespace tilemul::cpu

TILEMUL_END_TARGET

#endif
