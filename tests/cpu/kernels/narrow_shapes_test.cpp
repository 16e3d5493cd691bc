// The kernels and packers for products with a short side. Their operands are dense and end at an
// unmapped page, since several of them read on past a row where the next one follows.
#include <gmock/gmock.h>

#include "api/plan_summary.hpp"
#include "support/dense_case.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

constexpr std::array byte_types{Types{Type::u8, Type::i8}, Types{Type::i8, Type::u8},
                                Types{Type::i8, Type::i8}, Types{Type::u8, Type::u8}};

void check_dot_kernel(const cpu::Isa& isa, const cpu::Kernel& kernel, Random& random) {
  const Types types{traits_of(kernel.a).type.value_or(Type::f32), kernel.b_type()};
  for (const Index k : {1, 15, 16, 31, 33, 64, 65, 127, 700, 16'390}) {
    for (Index m = 1; m <= 3; ++m) {
      const unsigned layout = one_of(random, {2U, 2U, 3U, 6U});
      const Case given(random, types, m, between(random, 1, 37), k, layout);
      const Options options{.alpha = m == 2 ? 0.5 : 1, .determinism = Determinism::repeatable};
      const Tensor expected = expected_product(given.a, given.b, given.c, options);
      const std::string plan = multiply_by_choice(isa, cpu::machine().tuning, given.a, given.b,
                                                  given.c, options, first_with(kernel));
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
      // With a side of two or less, bf16 keeps to the FMA kernels unless A lies along K too.
      if (kernel.a == cpu::AFormat::bf16 && layout == 3) continue;
      EXPECT_THAT(plan, HasSubstr(" dot ")) << given.name;
    }
  }
}

class NarrowShapes : public OnEachIsa {
 protected:
  static void check(const Case& given) {
    const Tensor expected = expected_product(given.a, given.b, given.c);
    const std::string plan =
        multiply(given.a, given.b, given.c, {.determinism = Determinism::invariant});
    EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
  }

  /// On values whose sums depend on their order.
  static void check_rounding(const Case& given, Random& random, const cpu::Tuning& tuning) {
    const Tensor expected =
        expected_product(given.a.randomize(random), given.b.randomize(random), given.c);
    const std::string plan = multiply_on(isa(), tuning, given.a, given.b, given.c, {});
    EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
  }

  /// In every layout, with K of a few, and with M or N of a few against a longer K.
  static void check_short_sides(Types types) {
    Random random(2);
    const Index size = size_of(types.first);
    for (unsigned layout = 0; layout < 8; ++layout) {
      for (Index k = 1; k * size <= 66; k += k < 18 ? 1 : 8)
        check({random, types, between(random, 1, 27), between(random, 1, 99), k, layout});
      for (Index few = 1; few < 20; ++few) {
        check({random, types, few, between(random, 1, 70), between(random, 17, 150), layout});
        check({random, types, between(random, 1, 70), few, between(random, 17, 150), layout});
      }
    }
  }

  static void check_dot_kernels(cpu::AFormat format) {
    Random random(1);
    isa().f32.for_each_kernel([&](const cpu::Kernel& kernel) {
      if (kernel.access == cpu::Access::dot && kernel.a == format)
        check_dot_kernel(isa(), kernel, random);
    });
  }
};

TEST_P(NarrowShapes, BytesEqualTheReference) {
  for (const Types& types : byte_types) check_short_sides(types);
  check_dot_kernels(cpu::AFormat::i8);
  check_dot_kernels(cpu::AFormat::u8);
}

TEST_P(NarrowShapes, FloatsEqualTheReference) { check_short_sides({Type::f32, Type::f32}); }

TEST_P(NarrowShapes, SeparateDotProductsOfFloatsEqualTheReference) {
  Random random(5);
  const Options options{.determinism = Determinism::repeatable};
  for (const Index k : {32, 47, 64, 161, 700, 4'111}) {
    for (Index m = 1; m <= 8; ++m) {
      const Case given(random, {Type::f32, Type::f32}, m, between(random, 1, 37), k, 2);
      const Tensor expected = expected_product(given.a, given.b, given.c, options);
      const std::string plan = multiply(given.a, given.b, given.c, options);
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
    }
  }
}

TEST_P(NarrowShapes, ChunksThatRunSideBySideKeepTheirOrder) {
  Random random(3);
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Index k : {257, 263, 264, 511, 512, 513, 768, 769, 775, 1024, 1025, 1215, 1216, 1280,
                          1281, 1301, 1800, 2400}) {
      for (unsigned layout = 0; layout < 4; ++layout) {
        check_rounding(
            Case(random, {type, type}, between(random, 1, 4), between(random, 1, 8), k, layout),
            random, cpu::machine().tuning);
        check_rounding(Case(random, {type, type}, 1, between(random, 1, 64), k, layout), random,
                       cpu::machine().tuning);
        check_rounding(
            Case(random, {type, type}, between(random, 1, 2), between(random, 2, 16), k, layout),
            random, cpu::machine().tuning);
      }
    }
  }
}

TEST_P(NarrowShapes, AChunkInEachLaneKeepsTheOrder) {
  // AVX-512 takes it from AVX2, which this CPU may lack.
  if (isa().name == "generic" || (isa().f32.lanes == 16 && isa().f32.half == nullptr))
    GTEST_SKIP() << "this set has no such kernel";
  Random random(6);
  const auto pick = [](std::span<const cpu::Choice> choices) {
    const auto found = std::ranges::find(
        choices, cpu::Access::chunks, [](const cpu::Choice& each) { return each.kernel->access; });
    return found == choices.end() ? std::nullopt : std::optional(*found);
  };
  // The last chunk is too short to transpose, shares the others' pass, or finds every lane taken.
  for (const Index k : {513, 516, 775, 1023, 2048, 2051, 2060, 4096, 4099, 4351, 9000}) {
    for (Index n = 1; n <= 7; ++n) {
      const Type type = one_of(random, {Type::f32, Type::f64});
      const Case given(random, {type, type}, between(random, 1, 2), n, k, 2);
      const Tensor expected =
          expected_product(given.a.randomize(random), given.b.randomize(random), given.c);
      const std::string plan =
          multiply_by_choice(isa(), cpu::machine().tuning, given.a, given.b, given.c, {}, pick);
      EXPECT_THAT(plan, HasSubstr(" chunks ")) << given.name;
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
    }
  }
}

TEST_P(NarrowShapes, BroadcastingByShufflesChangesNoBit) {
  Random random(7);
  cpu::Tuning tuning = cpu::machine().tuning;
  tuning.broadcasts = 1;
  for (Index m = 5; m <= 17; ++m) {
    for (const Index k : {7, 8, 16, 45, 300}) {
      check_rounding(Case(random, {Type::f32, Type::f32}, m, between(random, 9, 16), k, 0), random,
                     tuning);
    }
  }
}

TEST_P(NarrowShapes, TinyProductsKeepTheOrderInEveryLayout) {
  Random random(8);
  for (const Type type : {Type::f32, Type::f64, Type::f16}) {
    for (unsigned turn = 0; turn < 400; ++turn) {
      check_rounding(Case(random, {type, type}, between(random, 1, 26), between(random, 1, 26),
                          between(random, 1, 40), turn % 8),
                     random, cpu::machine().tuning);
    }
  }
}

TEST_P(NarrowShapes, FetchingIntoL1ChangesNoBit) {
  Random random(4);
  cpu::Tuning tuning = cpu::machine().tuning;
  tuning.fetches_b_into_l1 = true;
  tuning.caches.l1 = 2 * kibibyte;
  for (const Type type : {Type::f32, Type::f64, Type::f16}) {
    for (Index m = 1; m <= 7; ++m) {
      check_rounding(
          Case(random, {type, type}, m, between(random, 129, 300), between(random, 9, 300), 0),
          random, tuning);
    }
  }
}

TEST_P(NarrowShapes, ALoneRowSweepsBInTheFixedOrder) {
  Random random(9);
  cpu::Tuning tuning = cpu::machine().tuning;
  tuning.sweeps_lone_row = true;
  // Too small for B to be one block.
  tuning.caches.l1 = 2 * kibibyte;
  for (const Type type : {Type::f32, Type::f64}) {
    for (const Index k : {32, 35, 256, 257, 770}) {
      for (const Index n : {256, 301, 2048, 2049}) {
        // B comes from memory and from the caches in turn.
        tuning.caches.l3 = (n + k) % 2 == 0 ? 16 * kibibyte : 1024 * mebibyte;
        const Case given(random, {type, type}, 1, n, k, 0);
        check_rounding(given, random, tuning);
        const Tensor bias = Tensor(type, {n}).randomize(random);
        const Tensor c(Type::f16, {1, n});
        const Options options{.alpha = 0.5, .bias = bias.view(), .post_ops = {relu()}};
        const Tensor expected = expected_product(given.a, given.b, c, options);
        const std::string plan = multiply_on(isa(), tuning, given.a, given.b, c, options);
        EXPECT_EQ(c.difference_from(expected), "") << given.name << "; " << plan;
      }
    }
  }
}

TEST_P(NarrowShapes, ShortColumnsOfADenseOutputEndWhereTheyShould) {
  Random random(10);
  for (Index m = 2; m < 16; ++m) {
    for (const Index n : {8, 16, 17, 23, 78, 300}) {
      check_rounding(Case(random, {Type::f32, Type::f32}, m, n, 21, 4), random,
                     cpu::machine().tuning);
    }
  }
}

TEST_P(NarrowShapes, AKernelThatIsOnlyShallowEqualsTheReference) {
  Random random(11);
  isa().f32.for_each_kernel([&](const cpu::Kernel& kernel) {
    if (kernel.micro != nullptr || !kernel.takes_words()) return;
    const Types types{traits_of(kernel.a).type.value_or(Type::f32), kernel.b_type()};
    for (Index k = 1; k <= 64; ++k) {
      const Case given(random, types, between(random, 4, 13), between(random, 1, 50), k,
                       static_cast<unsigned>(k % 4));
      const Tensor expected = expected_product(given.a, given.b, given.c);
      const std::string plan = multiply_by_choice(isa(), cpu::machine().tuning, given.a, given.b,
                                                  given.c, {}, first_with(kernel));
      EXPECT_THAT(plan, HasSubstr(cpu::kernel_name(isa().f32, kernel))) << given.name;
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
    }
  });
}

TEST_P(NarrowShapes, AFewWordsOfAStagedAEqualTheReference) {
  Random random(17);
  int checked = 0;
  isa().f32.for_each_kernel([&](const cpu::Kernel& kernel) {
    if (kernel.shallow == nullptr || kernel.access != cpu::Access::words) return;
    const Types types{traits_of(kernel.a).type.value_or(Type::f32), kernel.b_type()};
    for (unsigned turn = 0; turn * size_of(types.first) < 72; ++turn, ++checked) {
      const Index k = 1 + (turn / 2);
      // Whole panels of rows and a part of one, in one strip or several.
      const Index m = one_of(random, {4, 7, 16, 31, 50, 700});
      const unsigned layout = one_of(random, {0U, 2U, 4U}) + (turn % 2);
      const Case given(random, types, m, between(random, 1, 50), k, layout);
      const Tensor expected = expected_product(given.a, given.b, given.c);
      const std::string plan =
          multiply_by_choice(isa(), cpu::machine().tuning, given.a, given.b, given.c,
                             {.threads = one_of(random, {1, 3})}, first_with(kernel));
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
    }
  });
  if (checked == 0) GTEST_SKIP() << "this set has no shallow kernel";
}

/// As a sliding window gives them: the lines of both operands start a few elements apart.
void check_overlapping_lines(const cpu::Isa& isa, Types types) {
  Random random(16);
  for (const Index hop : {1, 2, 4, 8}) {
    for (const auto& sizes : {std::array<Index, 3>{64, 64, 64}, {3, 40, 70}, {20, 7, 33}}) {
      const auto [m, n, k] = sizes;
      const Case given(random, types, m, n, k, 2);
      const auto windows = [hop, depth = k](const Tensor& tensor, Index lines) {
        const Type type = tensor.view().type();
        return ConstView(tensor.view().data(), type, {lines, depth}, {hop, 1});
      };
      const ConstView a = windows(given.a, m);
      const ConstView b = windows(given.b, n).transposed();
      const Tensor expected = expected_product(a, b, given.c);
      const std::string plan = multiply_on(isa, cpu::machine().tuning, a, b, given.c,
                                           {.determinism = Determinism::invariant});
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << ", " << hop << "; " << plan;
    }
  }
}

TEST_P(NarrowShapes, LinesMayOverlap) {
  for (const Types& types :
       {byte_types[0], Types{Type::f32, Type::f32}, Types{Type::f16, Type::f16}})
    check_overlapping_lines(isa(), types);
}

class NarrowBf16 : public NarrowShapes {};

TEST_P(NarrowBf16, LinesMayOverlap) { check_overlapping_lines(isa(), {Type::bf16, Type::bf16}); }

TEST_P(NarrowBf16, EqualsTheReference) {
  check_short_sides({Type::bf16, Type::bf16});
  check_dot_kernels(cpu::AFormat::bf16);
}

TEST_P(NarrowBf16, RowsOfBGiveTheBitsOfPackedPanels) {
  const cpu::Kernel* const zipping =
      cpu::KernelSet::find(isa().f32.words->kernels, cpu::Access::rows, cpu::Encoding::bf16);
  if (zipping == nullptr) GTEST_SKIP() << "this set always packs B";
  Random random(12);
  for (const cpu::Tuning& row : cpu::tuning_rows()) {
    cpu::Tuning tuning = row;
    // B then counts as far, and its chains are parked.
    if (one_in(random, 2)) tuning.caches = {2 * kibibyte, 16 * kibibyte, 64 * kibibyte};
    for (Index m = 1; m <= 13; ++m) {
      const Case given(random, {Type::bf16, Type::bf16}, m,
                       one_of(random, {2, 15, 17, 64, 131, 300}),
                       one_of(random, {1, 2, 9, 256, 257, 601}), one_of(random, {0U, 1U, 4U}));
      const Options options{.alpha = one_of(random, {1.0, 0.5}),
                            .determinism = Determinism::invariant};
      const Tensor expected = expected_product(given.a, given.b, given.c);
      multiply(given.a.randomize(random), pack(given.b.randomize(random)), expected, options);
      const std::string plan = multiply_by_choice(isa(), tuning, given.a, given.b, given.c, options,
                                                  first_with(*zipping));
      EXPECT_THAT(plan, HasSubstr("bf16 rows bf16")) << given.name;
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
    }
  }
}

TEST_P(NarrowBf16, ColumnsOfBGiveTheBitsOfPackedPanels) {
  const cpu::Kernel* const transposing =
      cpu::KernelSet::find(isa().f32.words->kernels, cpu::Access::columns, cpu::Encoding::bf16);
  if (transposing == nullptr) GTEST_SKIP() << "this set always packs B";
  Random random(15);
  for (const Index k : {1, 2, 31, 32, 33, 256, 257, 288, 511, 700, 1025, 16'999}) {
    for (Index m = 1; m <= 9; ++m) {
      cpu::Tuning tuning = cpu::machine().tuning;
      // Chains then no longer overlap.
      if (one_in(random, 3)) tuning.caches.l2 = kibibyte;
      const Case given(random, {Type::bf16, Type::bf16}, m, one_of(random, {1, 2, 15, 16, 37}), k,
                       one_of(random, {2U, 3U, 6U}));
      const Options options{.alpha = one_of(random, {1.0, 0.5}),
                            .determinism = Determinism::invariant,
                            .threads = one_of(random, {1, 3})};
      const Tensor expected = expected_product(given.a, given.b, given.c);
      multiply(given.a.randomize(random), pack(given.b.randomize(random)), expected, options);
      const std::string plan = multiply_by_choice(isa(), tuning, given.a, given.b, given.c, options,
                                                  first_with(*transposing));
      EXPECT_THAT(plan, HasSubstr("bf16 columns bf16")) << given.name;
      EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
    }
  }
}

TEST_P(NarrowBf16, ATinyBatchMayShareAPackedB) {
  Random random(14);
  const Tensor a = operand(random, Type::bf16, {8, 2, 8}, true);
  const Tensor b = operand(random, Type::bf16, {8, 2}, false);
  const Tensor c = operand(random, Type::bf16, {8, 2, 2}, true);
  const Options options{.determinism = Determinism::repeatable};
  const Tensor expected = expected_product(a, b, c, options);
  const std::string plan = multiply(a, pack(b), c, options);
  EXPECT_EQ(c.difference_from(expected), "") << plan;
}

TEST_P(NarrowBf16, TinyBatchesWithPostOpsGoBySlabs) {
  if (cpu::KernelSet::find(isa().f32.words->kernels, cpu::Access::rows, cpu::Encoding::bf16) ==
      nullptr)
    GTEST_SKIP() << "this set always packs B";
  Random random(13);
  const Tensor a = operand(random, Type::bf16, {600, 2, 3}, false);
  const Tensor b = operand(random, Type::bf16, {600, 3, 2}, false);
  const Tensor c(Type::f32, {600, 2, 2});
  const Options options{.post_ops = {gelu()}, .determinism = Determinism::invariant};
  const Tensor expected = expected_product(a, b, c, options);
  EXPECT_THAT(multiply(a, b, c, options),
              testing::AllOf(HasSubstr("bf16 rows bf16"), HasSubstr("in slabs of")));
  EXPECT_EQ(c.difference_from(expected), "");
}

TILEMUL_ON_EACH_ISA(NarrowShapes, floats_and_integers);
TILEMUL_ON_EACH_ISA(NarrowBf16, bf16_dots);

}  // namespace
}  // namespace tilemul::test
