// Every tile shape of every family in the kernel table, called directly.
#include <gmock/gmock.h>

#include <cmath>

#include "base/text.hpp"
#include "cpu/plan/blocking.hpp"
#include "cpu/plan/cover.hpp"
#include "cpu/run/driver.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using cpu::Access;

struct Entry {
  const cpu::KernelSet& set;
  const cpu::Family& family;
  Index rows;
  Index vectors;
};

/// Two tiles down, and across one that is `width` wide.
std::string check_entry(const Entry& entry, Index width, Index depth, bool extras, Random& random) {
  const Access access = entry.family.access;
  const bool rounds = entry.family.encoding == cpu::Encoding::tf32;
  const Type sums = entry.set.accumulator;
  const Type b_type = rounds ? Type::f32 : static_cast<Type>(entry.family.encoding);
  const Dims b_shape{depth, width};
  const bool by_columns = access != Access::rows && access != Access::pairs;
  const Tensor a(sums, {2 * entry.rows, depth});
  const Tensor b(b_type, b_shape, by_columns ? column_major(b_type, b_shape) : Arrangement{});
  // A kernel takes A as already rounded; a dot kernel is exact only on sums that need no rounding.
  const auto small_integer = [&](Index) { return static_cast<double>(between(random, -9, 9)); };
  rounds || access == Access::dot ? a.fill(small_integer) : a.randomize(random);
  access == Access::dot ? b.fill(small_integer) : b.randomize(random);
  const Tensor c = Tensor(sums, {2 * entry.rows, width}).randomize(random);
  const Tensor bias = Tensor(sums, {width}).randomize(random);
  Options options{.precision = rounds ? Precision::tf32 : Precision::full};
  if (extras)
    options = {.alpha = 0.3, .beta = -1.7, .bias = bias.view(), .precision = options.precision};
  const Tensor expected = expected_product(a, b, c, options);

  const Packed packed = pack(b);
  const ConstView read = access == Access::pairs ? ConstView(packed) : ConstView(b.view());
  const MatrixLayout layout{b_type, read.layout(), read.byte_strides()[0], read.byte_strides()[1]};
  const cpu::ColumnLayout columns = cpu::columns_in_place(layout);
  const Index element = entry.set.element();
  const cpu::Walk walk{depth,
                       depth * element,
                       element,
                       layout.row_stride,
                       columns.column_stride,
                       columns.panel_stride,
                       width * element,
                       access == Access::pairs};
  const cpu::Patch patch{
      .kernel = entry.family.kernel(entry.rows, entry.vectors),
      .row = 0,
      .column = 0,
      .row_tiles = 2,
      .column_tiles = 1,
      .width = width,
      .b_offset = 0,
      .b_tile_step = 0,
      .b_last_offset = layout.offset(0, std::max<Index>(width - entry.set.lanes, 0))};
  const cpu::Finish finish{options.alpha, options.beta,
                           static_cast<const std::byte*>(bias.view().data()), 0, true};
  cpu::Prefetcher prefetcher;
  const cpu::Extras none;
  const cpu::Extras all{{}, {}, &finish, access == Access::chunks ? nullptr : &prefetcher};
  patch.kernel(patch, walk, static_cast<const std::byte*>(a.view().data()),
               static_cast<const std::byte*>(read.data()), static_cast<std::byte*>(c.view().data()),
               extras ? &all : &none);
  return c.difference_from(expected);
}

void check_shape(const Entry& entry, Random& random) {
  const Index full = entry.vectors * entry.set.lanes;
  // A last vector cannot move back into the packed panel before its own.
  const bool is_fixed =
      entry.family.access == Access::pairs && entry.set.lanes == panel_width && entry.vectors > 1;
  for (const Index width :
       {full, is_fixed ? full : full - between(random, 1, entry.set.lanes - 1)}) {
    for (const Index depth : {1, 7, 255, 257, 530, 2400}) {
      for (const bool extras : {false, true}) {
        EXPECT_EQ(check_entry(entry, width, depth, extras, random), "")
            << entry.rows << " rows, " << width << " columns, depth " << depth;
      }
    }
  }
}

using KernelTable = OnEachIsa;

TEST_P(KernelTable, EveryKernelEqualsTheReference) {
  Random random(1);
  int shapes = 0;
  for (const cpu::KernelSet* set : {&isa().f32, &isa().f64}) {
    for (const cpu::Family& family : set->families) {
      SCOPED_TRACE(cpu::kernel_name(*set, family));
      for (Index vectors = 1; vectors <= cpu::max_tile_vectors; ++vectors) {
        for (Index rows = 1; rows <= family.height(vectors); ++rows, ++shapes) {
          check_shape({*set, family, rows, vectors}, random);
        }
      }
    }
  }
  EXPECT_GT(shapes, 0);
}

TEST_P(KernelTable, EveryPlainKernelEqualsTheReference) {
  Random random(1);
  for (const cpu::KernelSet* set : {&isa().f32, &isa().f64}) {
    for (Index vectors = 1; vectors <= cpu::max_tile_vectors; ++vectors) {
      for (Index rows = 1; rows <= set->plain->height(vectors); ++rows) {
        for (const Index depth : {1, 7, 256}) {
          const Index width = (vectors * set->lanes) - between(random, 0, set->lanes - 1);
          EXPECT_EQ(check_entry({*set, *set->plain, rows, vectors}, width, depth, false, random),
                    "");
        }
      }
    }
  }
}

/// A whole product, with the planner's choice of kernels overruled.
std::string check_panel_family(const cpu::Isa& isa, const cpu::PanelFamily& family, const Tensor& a,
                               const Packed& b) {
  const Tensor c(Type::f32, {a.view().shape()[0], b.shape()[1]});
  const Problem problem = describe(a, b, c, {});
  const bool in_place = family.expand == nullptr;
  const cpu::Blocking blocking{.family = nullptr,
                               .panel_family = &family,
                               .vectors = 4,
                               .a = cpu::Supply::staged,
                               .b = in_place ? cpu::Supply::in_place : cpu::Supply::staged,
                               .rows = family.height,
                               .columns = 64,
                               .depth = 512,
                               .depth_first = false,
                               .prefetch_a = false,
                               .prefetch_b = in_place,
                               .tile_rows = problem.m,
                               .tile_columns = problem.n,
                               .streams_panels = in_place};
  const cpu::Tiling tiling = cpu::choose_tiling({problem,
                                                 isa.f32,
                                                 blocking,
                                                 cpu::Rates(problem, isa.f32, blocking),
                                                 cpu::machine().caches,
                                                 1,
                                                 Schedule::automatic,
                                                 Determinism::portable,
                                                 {}});
  const cpu::TiledPlan plan(problem, isa.f32, blocking, tiling, problem.m);
  const Tensors tensors{a.view().data(), b.data(), c.view().data()};
  cpu::run_tiled(std::array{&plan}, problem.pointers(tensors), nullptr, nullptr);
  return c.difference_from(expected_product(a, b, c));
}

using PanelKernelTable = OnEachIsa;

TEST_P(PanelKernelTable, EveryPanelKernelEqualsTheReference) {
  Random random(3);
  // Past four panels, these widths leave one, two and three.
  std::vector<std::pair<cpu::PanelFamily, Index>> cases;
  for (const cpu::PanelFamily& family : isa().f32.panels->families) {
    cases.emplace_back(family, 75);
    if (family.between[0][0] != nullptr) cases.insert(cases.end(), {{family, 91}, {family, 107}});
  }
  for (const auto& [family, n] : cases) {
    const Tensor scales = Tensor(Type::f32, {11, n}).randomize(random);
    const Tensor codes = Tensor(family.type, {651, n}).randomize(random);
    const Parameter zero_point = is_integer(family.type) ? Parameter(3) : Parameter();
    if (family.a_form == cpu::AForm::bf16) continue;
    Type a_type = family.a_form == cpu::AForm::quads_for_nibbles ? Type::i8 : Type::u8;
    if (family.a_form == cpu::AForm::floats) a_type = Type::f32;
    for (const Quantization& how : {Quantization{}, Quantization{.zero_point = zero_point},
                                    Quantization{scales.view(), zero_point, {64, 1}}}) {
      const Packed b = pack(Quantized(codes, how));
      for (Index rows = 1; rows <= family.height; ++rows) {
        EXPECT_EQ(
            check_panel_family(isa(), family, Tensor(a_type, {rows, 651}).randomize(random), b), "")
            << cpu::kernel_name(family) << ", " << rows << " rows";
      }
    }
  }
}

TEST_P(KernelTable, FmaRoundsOnceOnHardCases) {
  // a b is just off half a unit of the addend, where rounding first to f64 would make a tie.
  Random random(2);
  constexpr Index count = 4096;
  const Tensor a = Tensor(Type::f32, {count, 1, 2}).fill([&](Index position) {
    const auto offset = static_cast<double>(position / 2 % 5);
    return position % 2 == 0 ? 1 + (0x1p-23 * static_cast<double>(between(random, 0, 7)))
                             : 1 + (0x1p-23 * offset);
  });
  const Tensor b = Tensor(Type::f32, {count, 2, 1}).fill([&](Index position) {
    const auto offset = static_cast<double>(position / 2 % 5);
    return position % 2 == 0 ? 1 : one_of(random, {-1, 1}) * 0x1p-24 * (1 - (0x1p-23 * offset));
  });
  const Tensor c(Type::f32, {count, 1, 1});
  multiply(a, b, c);
  EXPECT_EQ(c.difference_from(expected_product(a, b, c)), "");
}

TILEMUL_ON_EACH_ISA(PanelKernelTable, floats_and_integers);
TILEMUL_ON_EACH_ISA(KernelTable, floats);

}  // namespace
}  // namespace tilemul::test
