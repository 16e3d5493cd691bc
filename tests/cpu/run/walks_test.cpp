// The ways in which workers share tiles and fetch operands, none of which may change a bit.
#include <gmock/gmock.h>

#include "support/under_a_tuning.hpp"

namespace tilemul::test {
namespace {

using testing::HasSubstr;

class Walks : public UnderATuning {};

TEST_P(Walks, TilesThatAreCutToBeStolenKeepTheOrder) {
  Random random(18);
  cpu::Tuning tuning = zen5_row();
  tuning.caches.l2 = 256 * kibibyte;
  std::array<int, 2> cut{};
  for (unsigned turn = 0; turn < 16; ++turn) {
    const bool is_tall = turn % 2 == 0;
    const Case given(random, {Type::f32, one_of(random, {Type::f32, Type::f16})},
                     is_tall ? between(random, 1500, 2500) : between(random, 1, 4),
                     is_tall ? between(random, 64, 150) : between(random, 1500, 2500),
                     is_tall ? between(random, 20, 60) : between(random, 200, 600),
                     is_tall ? turn / 2 % 4 : 2);
    given.a.randomize(random);
    given.b.randomize(random);
    const Options options{.threads = 2};
    expect_reference(tuning, given, given.c, options);
    const TileGrid grid = plan_of(tuning, given, given.c, options).tiling.grid;
    cut[turn % 2] += int{(is_tall ? grid.rows : grid.columns).parts > 8};
  }
  EXPECT_THAT(cut, testing::Each(testing::Gt(0)));
}

TEST_P(Walks, WorkersThatMeetWithinRowsKeepTheBits) {
  Random random(19);
  int reclaimed = 0;
  for (unsigned turn = 0; turn < 24; ++turn) {
    const auto types = one_of<Types>(random, {{Type::f32, Type::f32}, {Type::u8, Type::i8}});
    const Case given(random, types, between(random, 30, 70), between(random, 300, 900),
                     between(random, 32, 120), turn % 4);
    given.a.randomize(random);
    given.b.randomize(random);
    const Options options{.threads = one_of(random, {2, 3})};
    expect_reference(zen5_row(), given, given.c, options);
    const cpu::Plan plan = plan_of(zen5_row(), given, given.c, options);
    if (!plan.reclaims_borders) continue;
    ++reclaimed;
    // So few short rows are staged sooner than they are fetched from another core.
    if (is_integer(types.first)) {
      EXPECT_NE(plan.blocking.a, cpu::Supply::shared) << given.name;
    }
  }
  EXPECT_GT(reclaimed, 0);
}

TEST_P(Walks, ACrosswiseAIsReadInPlaceInTheFixedOrder) {
  Random random(7);
  cpu::Tuning tuning = zen5_row();
  tuning.floats_in_deep_blocks = false;
  for (unsigned turn = 0; turn < 6; ++turn) {
    const Case given(random, {Type::f32, Type::f32}, between(random, 257, 300),
                     between(random, 70, 100), between(random, 257, 600), 1);
    const Tensor expected =
        expected_product(given.a.randomize(random), given.b.randomize(random), given.c);
    const std::string plan = multiply_by_choice(
        isa(), tuning, given.a, given.b, given.c, {}, [](std::span<const cpu::Choice> choices) {
          return std::optional(
              *std::ranges::find(choices, cpu::Nest::wide_blocks, &cpu::Choice::nest));
        });
    EXPECT_THAT(plan, HasSubstr("wide blocks, A in place")) << given.name;
    EXPECT_EQ(given.c.difference_from(expected), "") << given.name << "; " << plan;
  }
}

TEST_P(Walks, AFewRowsAgainstABBeyondL2EqualTheReference) {
  Random random(8);
  cpu::Tuning tuning = zen5_row();
  // A then passes through L1 in parts, and B is fetched ahead.
  tuning.caches = {8 * kibibyte, 64 * kibibyte, 64 * mebibyte};
  for (unsigned turn = 0; turn < 32; ++turn) {
    const Case given(random, {Type::f32, one_of(random, {Type::f32, Type::f32, Type::f16})},
                     1 + (turn / 4), between(random, 70, 150), between(random, 1500, 4200),
                     turn % 4 == 0 ? 0 : 2);
    const bool is_ordered = turn % 4 < 2;
    if (is_ordered) {
      given.a.randomize(random);
      given.b.randomize(random);
    }
    const Options options{.determinism =
                              is_ordered ? Determinism::invariant : Determinism::repeatable};
    expect_reference(tuning, given, given.c, options);
  }
}

TEST_P(Walks, FetchingLaterRowsChangesNoBit) {
  Random random(4);
  cpu::Tuning tuning = zen5_row();
  tuning.caches = {2 * kibibyte, 64 * kibibyte, 256 * kibibyte};
  for (unsigned turn = 0; turn < 24; ++turn) {
    const Type type = one_of(random, {Type::f32, Type::f64});
    const Case given(random, {type, type}, between(random, 10, 70), between(random, 128, 420),
                     between(random, 257, 801), turn % 2);
    const Options options{.alpha = one_of(random, {1.0, 0.5}), .threads = one_of(random, {1, 3})};
    given.a.randomize(random);
    given.b.randomize(random);
    expect_reference(tuning, given, given.c, options);
  }
}

TEST_P(Walks, FetchingLaterRowsOfASingleChunkChangesNoBit) {
  Random random(20);
  cpu::Tuning tuning = zen5_row();
  tuning.caches = {2 * kibibyte, 64 * kibibyte, 256 * kibibyte};
  int fetched = 0;
  for (unsigned turn = 0; turn < 16; ++turn) {
    const Type type = one_of(random, {Type::f32, Type::f64});
    const Case given(random, {type, type}, between(random, 65, 110), between(random, 760, 900),
                     between(random, 65, 256), turn % 2);
    const Options options{.alpha = one_of(random, {1.0, 0.5}), .threads = one_of(random, {1, 3})};
    given.a.randomize(random);
    given.b.randomize(random);
    expect_reference(tuning, given, given.c, options);
    fetched += int{plan_of(tuning, given, given.c, options).blocking.fetches_later_rows};
  }
  EXPECT_EQ(fetched > 0, !isa().f32.copying.empty());
}

TEST_P(Walks, GoingDownColumnsChangesNoBit) {
  Random random(13);
  cpu::Tuning tuning = *std::ranges::find(cpu::tuning_rows(), "Zen 2/3", &cpu::Tuning::name);
  for (unsigned turn = 0; turn < 48; ++turn) {
    // B comes from L3 and from memory in turn.
    tuning.caches = {2 * kibibyte, 16 * kibibyte, turn % 2 == 0 ? 64 * mebibyte : 32 * kibibyte};
    const Case given(random, {Type::f32, Type::f32}, turn < 20 ? 2 + (turn / 2) : turn * 2,
                     between(random, 65, 200), between(random, 128, 801), one_of(random, {0U, 1U}));
    const Options options{.alpha = one_of(random, {1.0, 0.5}), .threads = one_of(random, {1, 3})};
    given.a.randomize(random);
    given.b.randomize(random);
    expect_reference(tuning, given, given.c, options);
  }
}

TILEMUL_ON_EACH_ISA(Walks, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
