// Builds an instruction set's table of panel kernels from its vector struct and the table of types.
#pragma once

#include "cpu/kernels/fit.hpp"
#include "cpu/kernels/float_panels.hpp"
#include "cpu/kernels/integer_panels.hpp"
#include "cpu/kernels/narrowers.hpp"

namespace tilemul::cpu {

struct PanelShapes {
  /// The most rows of each kind of kernel; zero for none.
  int float_rows = 0;
  int in_place_rows = 0;
  int staged_rows = 0;
  /// Kernels of up to `wide_rows` also come this many panels wide.
  int wide_rows = 0;
  int wide_panels = 1;
  /// The fastest way to multiply integers. `bytes` can overflow, and so serves only 4 bits.
  Product product = Product::halves;
};

/// Sets a family's kernels to `pick<rows, panels>()`.
template <class Simd, int Rows, PanelShapes Shapes, class Pick>
consteval PanelFamily with_kernels(PanelFamily family, const Pick& pick) {
  constexpr int wide_rows = std::min(Rows, Shapes.wide_rows);
  static_assert(require_register_tile<Simd, Rows, panel_width>());
  static_assert(
      require_register_tile<Simd, std::max(wide_rows, 1), Shapes.wide_panels * panel_width>());
  const auto all = [&]<int Panels, int... Row>(std::integer_sequence<int, Row...>) consteval {
    return PanelKernels { pick.template operator()<Row + 1, Panels>()... };
  };
  family.height = Rows;
  family.kernels = all.template operator()<1>(std::make_integer_sequence<int, Rows>());
  family.wide =
      all.template operator()<Shapes.wide_panels>(std::make_integer_sequence<int, wide_rows>());
  family.wide_panels = Shapes.wide_panels;
  // A dot instruction is so quick that a tall kernel of one panel waits for its broadcasts.
  if constexpr (Shapes.wide_panels == 4 && Shapes.product == Product::quads && Rows > 4) {
    family.between = {
      all.template operator()<2>(std::make_integer_sequence<int, wide_rows>()),
      all.template operator()<3>(std::make_integer_sequence<int, wide_rows>())
    };
  }
  return family;
}

/// `Simd::name` is the set's.
template <class Simd, PanelShapes Shapes>
class PanelTable {
  struct Found {
    /// Room for every family that one type can have.
    std::array<PanelFamily, 4 * type_table.size()> families{};
    std::size_t count = 0;

    consteval void add(const PanelFamily& family) { families[count++] = family; }
  };

  /// In the order of `Product`. The first three were measured on Zen 3, and the rest are the
  /// instructions' own rates with a fifth added.
  static constexpr std::array multiply_costs{0.65, 0.57, 0.45, 0.3, 0.15};

  template <class Dot, class Read, int Rows>
  static consteval PanelFamily integers() {
    return with_kernels<Simd, Rows, Shapes>(
        {.isa = Simd::name,
         .type = Dot::type,
         .a_form = Dot::a_form,
         .narrow = narrower<Simd, Dot::a_form>(),
         .b_step_bytes = Read::step_bytes,
         .code_offset = Dot::code_offset,
         .multiply_cost = multiply_costs[static_cast<std::size_t>(Read::product)],
         .decode_cost = Read::staged ? 0 : 0.3},
        []<int Height, int Panels>() { return &IntegerPanels<Simd, Read, Height, Panels>::run; });
  }

  template <class Dot, Product Staged, bool InPlace = true>
  static consteval void add_integers(Found& found) {
    PanelFamily staged = integers<Dot, StagedDot<Simd, Staged>, Shapes.staged_rows>();
    staged.expand = &Expansion<Simd, Dot, Staged>::run;
    staged.b_segment_bytes = column_terms_bytes(Dot::a_form);
    found.add(staged);
    if constexpr (InPlace && Shapes.in_place_rows > 0) {
      found.add(integers<Dot, Dot, Shapes.in_place_rows>());
    }
  }

  template <Type Of>
  static consteval void add_type(Found& found) {
    if constexpr (is_narrow(Of) && can_be_operand(Of) && Shapes.float_rows > 0) {
      found.add(with_kernels<Simd, 2, Shapes>(
          {.isa = Simd::name,
           .type = Of,
           .a_form = AForm::floats,
           .b_step_bytes = FloatPanels<Simd, Of, 1, 1>::step_bytes,
           .decode_cost = 2.5,
           .any_rows = &BufferedPanels<Simd, Shapes.float_rows>::template run<Of>},
          []<int Rows, int Panels>() { return &FloatPanels<Simd, Of, Rows, Panels>::run; }));
    }
    constexpr Product product = Shapes.product;
    constexpr bool bytes = traits(Of).bits == 8;
    if constexpr (is_narrow(Of) && traits(Of).is_integer()) {
      if constexpr (product < Product::quads) {
        // Nibbles are read in place by their own dot step, where there is one.
        add_integers<HalfDot<Simd, Of>, Product::crossed_halves,
                     bytes || product != Product::bytes>(found);
      } else if constexpr (bytes) {
        add_integers<ByteDot<Simd, Of>, product>(found);
      }
      if constexpr (!bytes && product >= Product::bytes) {
        add_integers<NibbleDot<Simd, Of, std::min(product, Product::quads)>, product>(found);
      }
    }
  }

  static consteval Found find_all() {
    Found found;
    [&]<std::size_t... Types>(std::index_sequence<Types...>) consteval {
      (add_type<static_cast<Type>(Types)>(found), ...);
    }(std::make_index_sequence<type_table.size()>());
    return found;
  }

  static constexpr auto families = []() consteval {
    std::array<PanelFamily, find_all().count> used;
    std::copy_n(find_all().families.begin(), used.size(), used.begin());
    return used;
  }();

 public:
  static consteval PanelSet set(const PanelSet* base = nullptr) {
    return {Simd::name, families, base};
  }
};

}  // namespace tilemul::cpu
