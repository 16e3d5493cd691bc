// Builds an instruction set's table of panel kernels from its vector struct and the table of types.
#pragma once

#include "cpu/kernels/fit.hpp"
#include "cpu/kernels/float_panels.hpp"
#include "cpu/kernels/integer_panels.hpp"

namespace tilemul::cpu {

struct PanelShapes {
  /// The most rows of each kind of kernel; zero for none. Only staged integers are required.
  int float_rows;
  int in_place_rows;
  int staged_rows;
  /// Whether multiplying bytes is faster than multiplying 16 bits.
  bool multiplies_bytes;
};

template <class Simd, PanelShapes Shapes>
class PanelTable {
  static_assert(require_register_tile<
                Simd, std::max({Shapes.float_rows, Shapes.in_place_rows, Shapes.staged_rows}),
                panel_width>());
  static_assert(require_register_tile<Simd, 1, wide_panels * panel_width>());

  /// Room for every family that one type can have.
  using Families = std::array<PanelFamily, 4 * type_table.size()>;
  struct Found {
    Families families{};
    std::size_t count = 0;
  };

  template <int Rows, class Pick>
  static consteval void add(Found& found, PanelFamily family, const Pick& pick) {
    family.height = Rows;
    [&]<int... Row>(std::integer_sequence<int, Row...>) consteval {
      family.kernels = { pick.template operator()<Row + 1, 1>()... };
    }(std::make_integer_sequence<int, Rows>());
    found.families[found.count++] = family;
  }

  template <int Rows, class Pick>
  static consteval void add_in_place(Found& found, PanelFamily family, const Pick& pick) {
    family.wide = pick.template operator()<1, wide_panels>();
    add<Rows>(found, family, pick);
  }

  template <class Dot>
  static constexpr auto integer_kernels =
      []<int Rows, int Panels>() { return &IntegerPanels<Simd, Dot, Rows, Panels>::run; };

  /// The costs were measured on Zen 3.
  template <Type Of, class Dot, bool InPlace>
  static consteval void add_integers(Found& found) {
    using Staged = StagedDot<Simd, Dot::parts>;
    constexpr bool bytes = Dot::product == Product::bytes;
    add<Shapes.staged_rows>(found,
                            {Of,
                             Dot::a_form,
                             &expand<Simd, Dot>,
                             Staged::step_bytes,
                             Staged::segment_bytes,
                             Dot::code_offset,
                             bytes ? 0.45 : 0.57,
                             0,
                             0,
                             {},
                             {},
                             {}},
                            integer_kernels<Staged>);
    if constexpr (InPlace && Shapes.in_place_rows > 0) {
      add_in_place<Shapes.in_place_rows>(found,
                                         {Of,
                                          Dot::a_form,
                                          nullptr,
                                          Dot::step_bytes,
                                          0,
                                          Dot::code_offset,
                                          bytes ? 0.45 : 0.65,
                                          0.3,
                                          0,
                                          {},
                                          {},
                                          {}},
                                         integer_kernels<Dot>);
    }
  }

  template <Type Of>
  static consteval void add_type(Found& found) {
    if constexpr (is_narrow(Of) && can_be_operand(Of) && Shapes.float_rows > 0) {
      add_in_place<2>(
          found,
          {Of,
           AForm::floats,
           nullptr,
           FloatPanels<Simd, Of, 1, 1>::step_bytes,
           0,
           0,
           1,
           2.5,
           0,
           {},
           {},
           &BufferedPanels<Simd, Shapes.float_rows>::template run<Of>},
          []<int Rows, int Panels>() { return &FloatPanels<Simd, Of, Rows, Panels>::run; });
    }
    if constexpr (is_narrow(Of) && traits(Of).is_integer()) {
      constexpr bool nibbles = traits(Of).bits == 4;
      add_integers<Of, HalfDot<Simd, Of>, !nibbles>(found);
      if constexpr (nibbles && Shapes.multiplies_bytes) {
        add_integers<Of, NibbleDot<Simd, Of>, true>(found);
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

  static constexpr Found all = find_all();

 public:
  static constexpr PanelSet set{
      {all.families.data(), all.count},
      {nullptr, &narrow<Simd, AForm::pairs_for_bytes>, &narrow<Simd, AForm::pairs_for_nibbles>,
       &narrow<Simd, AForm::quads_for_nibbles>}};
};

}  // namespace tilemul::cpu
