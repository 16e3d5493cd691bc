// Every tile shape of every kernel in the kernel table.
#include <gmock/gmock.h>

#include <cmath>

#include "base/text.hpp"
#include "cpu/plan/blocking.hpp"
#include "cpu/plan/cover.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using cpu::Access;

struct Entry {
  const cpu::KernelSet& set;
  const cpu::Kernel& kernel;
  Index rows;
  Index vectors;
};

/// Two tiles down, and across one that is `width` wide.
std::string check_entry(const Entry& entry, Index width, Index depth, bool finishes,
                        Random& random) {
  const Access access = entry.kernel.access;
  const bool rounds = entry.kernel.b == cpu::Encoding::tf32;
  const Type sums = entry.set.accumulator;
  const Type b_type = rounds ? Type::f32 : static_cast<Type>(entry.kernel.b);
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
  if (finishes)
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
                       element,
                       false,
                       access == Access::pairs};
  const cpu::Patch patch{
      .kernel = entry.kernel.micro_kernel(entry.rows, entry.vectors),
      .row = 0,
      .column = 0,
      .row_tiles = 2,
      .column_tiles = 1,
      .height = entry.rows,
      .width = width,
      .b_offset = 0,
      .b_tile_step = 0,
      .b_last_offset = layout.offset(0, std::max<Index>(width - entry.set.lanes, 0))};
  const cpu::Finish finish{.alpha = options.alpha,
                           .bias = static_cast<const std::byte*>(bias.view().data()),
                           .bias_varies_by_column = true,
                           .beta = options.beta};
  cpu::Prefetcher prefetcher;
  const cpu::BlockInputs none;
  const cpu::BlockInputs all{{}, {}, &finish, access == Access::chunks ? nullptr : &prefetcher};
  patch.kernel(patch, walk, static_cast<const std::byte*>(a.view().data()),
               static_cast<const std::byte*>(read.data()), static_cast<std::byte*>(c.view().data()),
               finishes ? &all : &none);
  return c.difference_from(expected);
}

void check_shape(const Entry& entry, Random& random) {
  const Index full = entry.vectors * entry.set.lanes;
  // A last vector cannot move back into the packed panel before its own.
  const bool is_fixed =
      entry.kernel.access == Access::pairs && entry.set.lanes == panel_width && entry.vectors > 1;
  for (const Index width :
       {full, is_fixed ? full : full - between(random, 1, entry.set.lanes - 1)}) {
    for (const Index depth : {1, 7, 255, 257, 530, 2400}) {
      for (const bool finishes : {false, true}) {
        EXPECT_EQ(check_entry(entry, width, depth, finishes, random), "")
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
    for (const cpu::Kernel& kernel : set->floats) {
      if (kernel.widens() || kernel.micro == nullptr) continue;
      SCOPED_TRACE(cpu::kernel_name(*set, kernel));
      for (Index vectors = 1; vectors <= cpu::max_tile_vectors; ++vectors) {
        for (Index rows = 1; rows <= kernel.height(vectors); ++rows, ++shapes) {
          check_shape({*set, kernel, rows, vectors}, random);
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
      for (Index rows = 1; rows <= set->main().plain->height(vectors); ++rows) {
        for (const Index depth : {1, 7, 256}) {
          const Index width = (vectors * set->lanes) - between(random, 0, set->lanes - 1);
          EXPECT_EQ(
              check_entry({*set, *set->main().plain, rows, vectors}, width, depth, false, random),
              "");
        }
      }
    }
  }
}

/// A whole product by this kernel; an error if it cannot be.
std::string check_word_kernel(const cpu::Isa& isa, const cpu::Kernel& kernel, const Tensor& a,
                              const Packed& b) {
  const Tensor c(Type::f32, {a.view().shape()[0], b.shape()[1]});
  cpu::Tuning tuning = cpu::machine().tuning;
  tuning.widest_tile = cpu::max_tile_vectors;
  bool is_offered = false;
  const auto pick = [&](std::span<const cpu::Choice> choices) -> std::optional<cpu::Choice> {
    const auto found = std::ranges::find(choices, &kernel, &cpu::Choice::kernel);
    is_offered = found != choices.end() && !found->exchanged;
    return is_offered ? std::optional(*found) : std::nullopt;
  };
  const std::string plan = multiply_by_choice(isa, tuning, a, b, c, {}, pick);
  return is_offered ? c.difference_from(expected_product(a, b, c)) : "not offered: " + plan;
}

/// The ways of quantizing B that a kernel is for.
std::vector<Quantization> quantizations_for(const cpu::Kernel& kernel, const Tensor& scales,
                                            const Tensor& zero_points, Index group) {
  const Quantization scaled{.scale = scales.view(), .block = {group, 1}};
  if (!is_integer(kernel.b_type())) return {kernel.is_scaled ? scaled : Quantization{}};
  if (kernel.is_scaled) {
    return {
        scaled, {scales.view(), 3, {group, 1}}, {scales.view(), zero_points.view(), {group, 1}}};
  }
  if (kernel.a == cpu::AFormat::floats) return {{}};
  return {{}, {.zero_point = zero_points.view(), .block = {group, 1}}};
}

/// Returns how many shapes there were.
int check_every_shape(const cpu::Isa& isa, const cpu::Kernel& kernel, Index k, Index group,
                      Random& random) {
  int shapes = 0;
  const Type a_type =
      kernel.a == cpu::AFormat::floats ? Type::f32 : one_of(random, {Type::i8, Type::u8});
  for (Index vectors = 1; vectors <= cpu::max_tile_vectors; ++vectors) {
    if (kernel.height(vectors) == 0) continue;
    // The widest tiles are for whole blocks, and the others also serve as masked tails.
    const Index n =
        (vectors * isa.f32.lanes) - (vectors > kernel.vectors ? 0 : between(random, 0, 3));
    const Tensor scales = Tensor(Type::f32, {ceil_div(k, group), n}).randomize(random);
    const Tensor zero_points = Tensor(Type::u8, {ceil_div(k, group), n}).randomize(random);
    const Tensor codes = Tensor(kernel.b_type(), {k, n}).randomize(random);
    for (const Quantization& how : quantizations_for(kernel, scales, zero_points, group)) {
      const Packed b = pack(Quantized(codes, how));
      for (Index rows = 1; rows <= kernel.height(vectors); rows += rows < 8 ? 1 : 4, ++shapes) {
        EXPECT_EQ(check_word_kernel(isa, kernel, Tensor(a_type, {rows, k}).randomize(random), b),
                  "")
            << cpu::kernel_name(isa.f32, kernel) << ", " << rows << "x" << n;
      }
    }
  }
  return shapes;
}

using WordKernelTable = OnEachIsa;

TEST_P(WordKernelTable, EveryKernelThatTakesWordsEqualsTheReference) {
  Random random(3);
  int shapes = 0;
  isa().f32.for_each_kernel([&](const cpu::Kernel& kernel) {
    if (!kernel.takes_words() || kernel.micro == nullptr || kernel.isa != isa().name ||
        kernel.a == cpu::AFormat::bf16)
      return;
    const Index k = kernel.a == cpu::AFormat::floats && !kernel.reads_tail ? 328 : 331;
    shapes += check_every_shape(isa(), kernel, k, 64, random);
    // Whole groups of this depth may have a reader of their own.
    if (kernel.is_scaled && kernel.a != cpu::AFormat::floats && kernel.unit == nullptr)
      shapes += check_every_shape(isa(), kernel, 320, cpu::regular_depth, random);
  });
  EXPECT_GT(shapes, 0);
}

TEST_P(WordKernelTable, AnExactSumMayEndAnywhereInAStep) {
  Random random(4);
  int products = 0;
  isa().f32.for_each_kernel([&](const cpu::Kernel& kernel) {
    if (!kernel.takes_words() || kernel.micro == nullptr || kernel.isa != isa().name ||
        kernel.is_scaled || !cpu::traits_of(kernel.a).is_integer)
      return;
    for (const Index steps : {0, 9, 32}) {
      for (Index rest = 1; rest <= cpu::step_depth; ++rest, ++products) {
        const Index k = (steps * cpu::step_depth) + rest;
        const Index n = between(random, 1, 70);
        const Tensor a(one_of(random, {Type::i8, Type::u8}), {between(random, 1, 20), k});
        const Tensor codes = Tensor(kernel.b_type(), {k, n}).randomize(random);
        const Tensor zero_points = Tensor(Type::u8, {1, n}).randomize(random);
        for (const Quantization& how : {Quantization{}, {.zero_point = zero_points.view()}}) {
          EXPECT_EQ(
              check_word_kernel(isa(), kernel, a.randomize(random), pack(Quantized(codes, how))),
              "")
              << cpu::kernel_name(isa().f32, kernel) << ", depth " << k;
        }
      }
    }
  });
  if (products == 0) GTEST_SKIP() << "this set adds no kernel for integers";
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

TILEMUL_ON_EACH_ISA(WordKernelTable, floats_and_integers);
TILEMUL_ON_EACH_ISA(KernelTable, floats);

}  // namespace
}  // namespace tilemul::test
