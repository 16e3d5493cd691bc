// The kernels that take a block in their own way: with B in registers, by quads, or as short dot
// products.
#include <gmock/gmock.h>

#include "support/under_a_tuning.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

class WholeBlocks : public UnderATuning {};

/// In one block, with the operands as they are given.
std::optional<cpu::Choice> one_block(std::span<const cpu::Choice> choices) {
  const auto found = std::ranges::find(choices, cpu::Nest::one_block, &cpu::Choice::nest);
  return found == choices.end() ? std::nullopt : std::optional(*found);
}

TEST_P(WholeBlocks, EveryResidentKernelKeepsTheOrder) {
  const cpu::KernelSet& set = isa().f32;
  if (set.main().resident.empty()) GTEST_SKIP() << "this set has too few registers";
  Random random(1);
  for (Index k = 1; k <= std::ssize(set.main().resident); ++k) {
    const Index widest = std::ssize(set.main().resident[k - 1]);
    for (Index vectors = 1; vectors <= (widest < 3 ? widest : 3 * widest); ++vectors) {
      for (const unsigned layout : {0U, 1U, 2U, 3U}) {
        const Index n = (vectors * set.lanes) - one_of(random, {0, 1, 7, 14});
        const Case given(random, {Type::f32, Type::f32}, between(random, 9, 20), n, k, layout);
        const Tensor expected =
            expected_product(given.a.randomize(random), given.b.randomize(random), given.c);
        const std::string plan =
            multiply_by_choice(isa(), zen5_row(), given.a, given.b, given.c, {}, one_block);
        EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
        if (layout < 2) {
          EXPECT_THAT(plan, HasSubstr("B in registers")) << given.name;
        }
      }
    }
  }
}

TEST_P(WholeBlocks, EveryInterleavingKernelKeepsTheOrder) {
  if (isa().f32.main().interleaving.empty()) GTEST_SKIP() << "this set has none";
  Random random(9);
  for (Index m = 2; m <= cpu::max_tile_rows; ++m) {
    int interleaved = 0;
    for (Index n = 2; n <= (m == cpu::max_tile_rows ? 130 : 49); ++n) {
      const Index k = between(random, 1, n <= 16 ? 130 : 2 * m);
      const Case given(random, {Type::f32, Type::f32}, m, n, k, one_of(random, {4U, 4U, 5U}));
      given.a.randomize(random);
      given.b.randomize(random);
      const std::string plan = expect_reference(zen5_row(), given, given.c);
      interleaved += int{plan.find("rows interleaved") != std::string::npos};
    }
    EXPECT_GT(interleaved, 10) << m << " rows";
  }
}

TEST_P(WholeBlocks, InterleavedStripsKeepTheOrderAndTheGapsBetweenColumns) {
  if (isa().f32.main().interleaving.empty()) GTEST_SKIP() << "this set has none";
  Random random(22);
  int interleaved = 0;
  for (Index n = 2; n <= 130; ++n) {
    for (const Index gap : {0, 3}) {
      const Index m = between(random, 8, 40);
      const Case given(random, {Type::f32, Type::f32}, m, n, between(random, 1, 30), 4);
      const Tensor c(Type::f32, {m, n}, Arrangement{.strides = Dims{4, 4 * (m + gap)}});
      given.a.randomize(random);
      given.b.randomize(random);
      const std::string plan = expect_reference(zen5_row(), given, c);
      interleaved += int{plan.find("rows interleaved") != std::string::npos};
    }
  }
  EXPECT_GT(interleaved, 50);
}

TEST_P(WholeBlocks, AShallowProductOfManyTilesKeepsTheOrder) {
  Random random(2);
  cpu::Tuning tuning = zen5_row();
  // The output is then beyond L2, and is fetched ahead or written in short strips.
  tuning.caches = {2 * kibibyte, 16 * kibibyte, 64 * mebibyte};
  for (unsigned turn = 0; turn < 96; ++turn) {
    const Case given(random, {Type::f32, Type::f32}, between(random, 100, 1100),
                     one_of(random, {9, 16, 40, 150, 333}), between(random, 1, 17), turn % 8);
    const Tensor c = one_in(random, 4) ? Tensor(Type::f16, given.c.view().shape()) : given.c;
    const Options options{.threads = one_of(random, {1, 3})};
    given.a.randomize(random);
    given.b.randomize(random);
    expect_reference(tuning, given, c, options);
  }
}

TEST_P(WholeBlocks, AWideProductOfAFewKKeepsTheOrder) {
  Random random(10);
  cpu::Tuning tuning = zen5_row();
  tuning.caches = {2 * kibibyte, 16 * kibibyte, 64 * mebibyte};
  for (Index k = 1; k <= 7; ++k) {
    for (const Type type : {Type::f32, Type::f64}) {
      const Case given(random, {type, type}, between(random, 60, 90), between(random, 256, 330), k,
                       static_cast<unsigned>(k % 2));
      given.a.randomize(random);
      given.b.randomize(random);
      expect_reference(tuning, given, given.c);
    }
  }
}

TEST_P(WholeBlocks, ShortDotProductsEqualTheReferenceInEveryShapeOfEdge) {
  Random random(3);
  isa().f32.for_each_kernel([&](const cpu::Kernel& kernel) {
    if (kernel.access != cpu::Access::dot || kernel.shallow == nullptr) return;
    const Types types{traits_of(kernel.a).type.value_or(Type::f32), kernel.b_type()};
    const Options options{.determinism = Determinism::repeatable};
    const auto [most_rows, most_long_columns] =
        kernel.a == cpu::AFormat::floats ? std::pair(8, 32) : std::pair(1, 7);
    for (Index m = 1; m <= most_rows; ++m) {
      for (const Index n : {2, 3, 4, 7, 16, 23, 37}) {
        for (const Index k :
             {64, 65, 127, 256, n <= most_long_columns ? kernel.short_depth : 200}) {
          const Case given(random, types, m, n, k, one_of(random, {2U, 2U, 6U}));
          const Tensor expected = expected_product(given.a, given.b, given.c, options);
          const std::string plan = multiply_by_choice(isa(), zen5_row(), given.a, given.b, given.c,
                                                      options, first_with(kernel));
          EXPECT_THAT(plan, HasSubstr(" dot ")) << given.name;
          EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
        }
      }
    }
  });
}

TEST_P(WholeBlocks, OneOrTwoLongDotProductsEqualTheReference) {
  Random random(15);
  const Options options{.determinism = Determinism::repeatable};
  for (const Types& types :
       {Types{Type::f32, Type::f32}, {Type::bf16, Type::bf16}, {Type::u8, Type::i8}}) {
    // The last group of a wider product has one or two columns too.
    for (const auto& [m, n] : {std::pair(1, 1), {1, 2}, {2, 1}, {1, 9}, {1, 10}}) {
      for (const Index k : {17, 31, 32, 56, 100, 2049, 4097, 8192, 8193, 16'384, 16'385}) {
        const Case given(random, types, m, n, k, 2);
        expect_reference(zen5_row(), given, given.c, options);
      }
    }
  }
}

TEST_P(WholeBlocks, StreamingTheOutputChangesNoBit) {
  Random random(16);
  cpu::Tuning tuning = zen5_row();
  tuning.caches = {8 * kibibyte, 16 * kibibyte, 16 * kibibyte};
  int streamed = 0;
  for (unsigned turn = 0; turn < 36; ++turn) {
    const auto types = one_of<Types>(
        random, {{Type::f32, Type::f32}, {Type::bf16, Type::bf16}, {Type::u8, Type::i8}});
    const Index m = between(random, 100, 260);
    const Index n = between(random, 64, 200);
    const Case given(random, types, m, n, between(random, 4, 40), turn % 4);
    // Rows are whole lines apart, but one C in three does not start a line.
    const Tensor c(given.c.view().type(), {m, n},
                   {.strides = {round_up(4 * n, cpu::cache_line), 4},
                    .guard = Guard::before,
                    .misalignment = turn % 3 == 0 ? 16 : 0});
    const Options options{.threads = one_of(random, {1, 3})};
    expect_reference(tuning, given, c, options);
    streamed += int{plan_of(tuning, given, c, options).walk.streams_out};
  }
  if (isa().f32.has_512_bits()) {
    EXPECT_GE(streamed, 6);
  }
}

TEST_P(WholeBlocks, StreamingABatchOfSmallOutputsChangesNoBit) {
  Random random(23);
  cpu::Tuning tuning = zen5_row();
  tuning.caches = {32 * kibibyte, 64 * kibibyte, 16 * kibibyte};
  int streamed = 0;
  for (unsigned turn = 0; turn < 18; ++turn) {
    const auto [a_type, b_type] = one_of<Types>(
        random, {{Type::f32, Type::f32}, {Type::bf16, Type::bf16}, {Type::u8, Type::i8}});
    const Index m = between(random, 16, 60);
    const Index n = one_of(random, {64, 128});
    const Index k = between(random, 17, 96);
    const Tensor a = operand(random, a_type, {9, m, k}, false);
    const Tensor b = operand(random, b_type, {9, k, n}, false);
    const Tensor c(is_integer(a_type) ? Type::i32 : Type::f32, {9, m, n}, {.guard = Guard::before});
    const Options options{.threads = one_of(random, {1, 3})};
    const Tensor expected = expected_product(a, b, c, options);
    const std::string plan = multiply_on(isa(), tuning, a, b, c, options);
    EXPECT_EQ(c.difference_from(expected), "") << plan;
    streamed += int{plan_on(isa(), tuning, a, b, c, options).walk.streams_out};
  }
  if (isa().f32.has_512_bits()) {
    EXPECT_GT(streamed, 0);
  }
}

TEST_P(WholeBlocks, ARaggedOutputBeyondL3KeepsItsBitsWithAFewLinesOfK) {
  Random random(17);
  cpu::Tuning tuning = zen5_row();
  tuning.caches = {16 * kibibyte, 32 * kibibyte, 16 * kibibyte};
  int shallow = 0;
  for (unsigned turn = 0; turn < 72; ++turn) {
    const auto types = one_of<Types>(random, {{Type::bf16, Type::bf16}, {Type::u8, Type::i8}});
    const Index k = between(random, 66, 200) / size_of(types.first);
    const Case given(random, types, between(random, 130, 300), 17 + turn, k, turn % 4);
    const Options options{.determinism = Determinism::invariant, .threads = one_of(random, {1, 3})};
    expect_reference(tuning, given, given.c, options);
    shallow += int{plan_of(tuning, given, given.c, options).blocking.whole != nullptr};

    // These sums round, and with the usual caches they take register tiles.
    const Tensor usual = given.c.clone();
    multiply_on(isa(), zen5_row(), given.a.randomize(random), given.b.randomize(random), usual,
                options);
    const std::string plan = multiply_on(isa(), tuning, given.a, given.b, given.c, options);
    EXPECT_EQ(given.c.difference_from(usual), "") << given.name << "; " << plan;
  }
  if (isa().name.ends_with("avx512_vnni")) {
    EXPECT_GE(shallow, 15);
  }
}

TEST_P(WholeBlocks, AWideOutputOfAWordOrTwoKeepsItsBitsRowByRow) {
  Random random(18);
  cpu::Tuning tuning = zen5_row();
  tuning.caches.l2 = 16 * kibibyte;
  int by_rows = 0;
  for (unsigned turn = 0; turn < 64; ++turn) {
    const auto types = one_of<Types>(
        random, {{Type::bf16, Type::bf16}, {Type::u8, Type::i8}, {Type::i8, Type::u8}});
    const Index k = between(random, 1, 8 / size_of(types.first));
    const Case given(random, types, between(random, 40, 90), 256 + turn, k, turn % 4);
    const Options options{.determinism = Determinism::invariant, .threads = one_of(random, {1, 3})};
    expect_reference(tuning, given, given.c, options);
    const cpu::Blocking blocking = plan_of(tuning, given, given.c, options).blocking;
    by_rows += int{blocking.whole != nullptr && blocking.whole == blocking.kernel->row_by_row};
  }
  if (isa().name.ends_with("avx512_vnni") || isa().name.ends_with("avx512_bf16")) {
    EXPECT_GE(by_rows, 20);
  }
}

TEST_P(WholeBlocks, ScalarDotProductsKeepTheOrder) {
  Random random(11);
  for (const Type type : {Type::f32, Type::f64}) {
    const cpu::Kernel* const kernel =
        isa().kernels(type).find(cpu::Access::columns, cpu::encoding_of(type));
    if (kernel == nullptr || kernel->shallow == nullptr) {
      if (type == Type::f32) GTEST_SKIP() << "this set has none";
      continue;
    }
    int scalar = 0;
    for (unsigned turn = 0; turn < 200; ++turn) {
      const Index m = one_of(random, {1, 1, 2, 3, 4});
      const Index n = m == 1 ? between(random, 2, 70) : between(random, 2, 16 / m);
      const Case given(random, {type, type}, m, n, between(random, 2, 7), 2U | (turn % 8));
      const Tensor c = one_in(random, 4) ? Tensor(Type::f16, {m, n}) : given.c;
      const Options options{.alpha = one_of(random, {1.0, 1.0, 1.0, 0.5})};
      given.a.randomize(random);
      given.b.randomize(random);
      const std::string plan = expect_reference(zen5_row(), given, c, options);
      scalar += int{plan.find("scalar") != std::string::npos};
    }
    EXPECT_GT(scalar, 50) << name_of(type);
  }
}

TEST_P(WholeBlocks, ABAlongKIsTransposedIntoPanelsWithAnyLastColumns) {
  Random random(12);
  for (Index n = 60; n <= 200; ++n) {
    const Types types = one_of(random, {Types{Type::f32, Type::f32}, Types{Type::f32, Type::f16},
                                        Types{Type::f64, Type::f64}});
    const Case given(random, types, between(random, 17, 40), n,
                     one_of(random, {2, 3, 17, 21, 64, 300}), one_of(random, {2U, 3U}));
    given.a.randomize(random);
    given.b.randomize(random);
    expect_reference(zen5_row(), given, given.c);
  }
}

TEST_P(WholeBlocks, QuadsKeepTheOrderInEveryShape) {
  const cpu::Kernel* const quads = isa().f32.find(cpu::Access::quads, cpu::Encoding::f32);
  if (quads == nullptr) GTEST_SKIP() << "this set's vectors are too short";
  Random random(5);
  for (const Index m : {1, 2, 3, 4, 5, 8, 11, 13, 16, 17, 20, 21, 24, 31, 49}) {
    for (Index n = 1; n <= 2 * cpu::most_quad_columns; ++n) {
      for (const auto& [layout, overlaps] :
           {std::pair(0U, true), {2U, true}, {one_of(random, {0U, 2U}), false}}) {
        // Every tail of a step, and every number of chains that can overlap.
        const Index k = std::max<Index>(
            one_of(random, {0, 256, 512, 768, 1024, 1280, 2048}) + between(random, 0, 40), 2);
        const Case given(random, {Type::f32, Type::f32}, m, n, k, layout);
        const Tensor expected =
            expected_product(given.a.randomize(random), given.b.randomize(random), given.c);
        const auto [a, b, c] = std::array{given.a.view(), given.b.view(), given.c.view()};
        const cpu::Walk walk{.depth = k,
                             .a_row_stride = a.byte_strides()[0],
                             .a_depth_stride = a.byte_strides()[1],
                             .b_depth_stride = b.byte_strides()[0],
                             .b_column_stride = b.byte_strides()[1],
                             .b_panel_stride = 0,
                             .out_stride = c.byte_strides()[0],
                             .out_element = c.byte_strides()[1],
                             .a_padded = false,
                             .b_padded = false,
                             .overlaps_runs = overlaps,
                             .takes_tall_quads = overlaps,
                             .fetches_next_runs = !overlaps};
        cpu::Cover cover;
        cover.plan(quads->shallow, m, n);
        cover.run(walk, static_cast<const std::byte*>(a.data()),
                  static_cast<const std::byte*>(b.data()), static_cast<std::byte*>(c.data()),
                  nullptr);
        EXPECT_EQ(given.c.difference_from(expected), "") << given.name;
      }
    }
  }
}

TEST_P(WholeBlocks, QuadsTakeEpiloguesSpansAndSharedTiles) {
  if (isa().f32.find(cpu::Access::quads, cpu::Encoding::f32) == nullptr)
    GTEST_SKIP() << "this set's vectors are too short";
  Random random(6);
  int staged = 0;
  for (unsigned turn = 0; turn < 48; ++turn) {
    const Index k = one_of(random, {64, 300, 1500, 33'001});
    const Index m = k > 2000 ? between(random, 4, 20) : between(random, 4, 600);
    // In the last layout, fewer columns are transposed instead.
    const Index n = between(random, turn % 4 == 3 ? 7 : 3, 12);
    const Case given(random, {Type::f32, Type::f32}, m, n, k, 2 * (turn % 4));
    const Tensor bias = Tensor(Type::f32, {n}).randomize(random);
    Options options{.schedule = one_of(random, {Schedule::automatic, Schedule::stream_k}),
                    .threads = one_of(random, {1, 3, 5})};
    if (turn % 3 == 0) options.bias = bias.view();
    if (turn % 5 == 0) options.beta = 0.5;
    const Tensor expected = expected_product(given.a.randomize(random), given.b.randomize(random),
                                             given.c.randomize(random), options);
    const std::string plan = multiply_on(isa(), zen5_row(), given.a, given.b, given.c, options);
    EXPECT_THAT(plan, HasSubstr(" quads ")) << given.name;
    staged += int{plan.find("B staged") != std::string::npos};
    EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
  }
  EXPECT_GT(staged, 0);
}

TEST_P(WholeBlocks, QuadsTakeAWiderOutputInTwoPasses) {
  if (isa().f32.find(cpu::Access::quads, cpu::Encoding::f32) == nullptr)
    GTEST_SKIP() << "this set's vectors are too short";
  Random random(8);
  int staged = 0;
  for (unsigned turn = 0; turn < 48; ++turn) {
    const bool is_tall = turn % 4 < 2;
    const Index m = is_tall ? 4 * between(random, 25, 75) : 20;
    const Case given(random, {Type::f32, Type::f32}, m, between(random, 17, is_tall ? 24 : 20),
                     one_of(random, {40, 257, 1500}), 2 * (turn % 4));
    const Options options{.alpha = is_tall || turn % 3 != 0 ? 1 : 0.5,
                          .schedule = one_of(random, {Schedule::automatic, Schedule::stream_k}),
                          .threads = one_of(random, {1, 3})};
    given.a.randomize(random);
    given.b.randomize(random);
    const std::string plan = expect_reference(zen5_row(), given, given.c, options);
    EXPECT_THAT(plan, HasSubstr(" quads ")) << given.name;
    staged += int{plan.find("B staged") != std::string::npos};
  }
  EXPECT_GT(staged, 0);
}

TEST_P(WholeBlocks, ALittleMoreThanAVectorOfRowsAlongKEqualsTheReference) {
  Random random(14);
  for (unsigned turn = 0; turn < 24; ++turn) {
    const Case given(random, {Type::f32, Type::f32}, 9 + (turn % 3), between(random, 5, 90),
                     between(random, 60, 900), one_of(random, {2U, 6U}));
    const bool is_ordered = turn % 4 != 0;
    if (is_ordered) {
      given.a.randomize(random);
      given.b.randomize(random);
    }
    const Options options{
        .alpha = one_of(random, {1.0, 0.5}),
        .determinism = is_ordered ? Determinism::invariant : Determinism::repeatable};
    expect_reference(zen5_row(), given, given.c, options);
  }
}

TEST_P(WholeBlocks, AFewLinesOfBytesInTheShallowKernelEqualTheReference) {
  Random random(21);
  int shallow = 0;
  for (Index k = 65; k <= 192; k += 3) {
    const Case given(random, {Type::u8, Type::i8}, between(random, 48, 200),
                     one_of(random, {5, 16, 31, 48, 130}), k, static_cast<unsigned>(k % 8));
    const Options options{.threads = one_of(random, {1, 3})};
    expect_reference(zen5_row(), given, given.c, options);
    shallow += int{plan_of(zen5_row(), given, given.c, options).blocking.whole != nullptr};
  }
  if (isa().name == "avx512_vnni") {
    EXPECT_GT(shallow, 20);
  }
}

TILEMUL_ON_EACH_ISA(WholeBlocks, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
