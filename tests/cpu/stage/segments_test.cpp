// Where K is cut, and which lists of segments the quick readers are given.
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "cpu/isa/sets.hpp"
#include "cpu/stage/stager.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

/// Each segment as "[its first k, its end) A's group/B's", with a full stop where a chain ends.
std::string segments_of(const Quantization& left, const Quantization& right, Index k) {
  const Tensor a(Type::i8, {4, k});
  const Tensor b(Type::i8, {k, 16});
  const Problem problem =
      describe(Quantized(a, left), Quantized(b, right), Tensor(Type::f32, {4, 16}), {}, {});
  const cpu::KernelSet& set = cpu::generic_isa.f32;
  const cpu::Kernel& kernel = *std::ranges::find(
      set.words->kernels, problem.summation == Summation::scaled_blocks, &cpu::Kernel::is_scaled);
  const cpu::StagingBuffers buffers(problem, set, kernel, k, 16, true, false);
  const Tensor scratch(Type::u8, {buffers.bytes});
  cpu::Stager stager(problem, *set.passes, kernel, buffers,
                     static_cast<std::byte*>(scratch.view().data()));
  stager.segments.term_bytes /= 2;
  stager.start_depth({0, k});
  EXPECT_LE(std::ssize(stager.segments.list), cpu::SegmentCuts(problem).most_segments(k));
  std::string listed = stager.segments.are_regular ? "regular:" : "";
  for (const cpu::Segment& each : stager.segments.list) {
    listed += text("[", each.first + each.skipped, ",", each.first + each.depth, ")", each.a_group,
                   "/", each.b_group, each.ends_chain ? "." : " ");
  }
  return listed;
}

TEST(Segments, AnExactSumIsCutOnlyWhereAZeroPointChanges) {
  EXPECT_EQ(segments_of({}, {.zero_point = 3}, 600), "regular:[0,600)0/0.");
  const Tensor zero_points(Type::i8, {2, 16});
  EXPECT_EQ(segments_of({}, {.zero_point = zero_points.view(), .block = {301, 1}}, 600),
            "[0,301)0/0 [301,600)0/1.");
}

TEST(Segments, AScaledSumIsCutAtEveryGroupOfEitherOperandAndAtChunks) {
  const Tensor by_row(Type::f32, {4, 2});
  const Tensor by_column(Type::f32, {3, 16});
  EXPECT_EQ(segments_of({.scale = by_row.view(), .block = {1, 150}},
                        {.scale = by_column.view(), .block = {100, 1}}, 300),
            "[0,100)0/0 [100,150)0/1 [150,200)1/1 [200,256)1/2.[256,300)1/2.");
}

TEST(Segments, GroupsAreRegularOnlyIfTheLastIsWholeToo) {
  const Tensor scales(Type::f32, {2, 16});
  const Quantization groups{.scale = scales.view(), .block = {32, 1}};
  EXPECT_EQ(segments_of({}, groups, 64), "regular:[0,32)0/0 [32,64)0/1.");
  EXPECT_EQ(segments_of({}, groups, 56), "[0,32)0/0 [32,56)0/1.");
}

}  // namespace
}  // namespace tilemul::test
