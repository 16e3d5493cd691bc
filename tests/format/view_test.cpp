// Making and rearranging views.
#include "tilemul/view.hpp"

#include <gmock/gmock.h>

#include <limits>
#include <span>
#include <vector>

namespace tilemul {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

static_assert(
    std::is_same_v<decltype(view(std::declval<const std::vector<float>&>(), {1})), ConstView>);
static_assert(std::is_same_v<decltype(view(std::span<Float16>(), {1})), View>);
static_assert(!ElementRange<std::vector<float>>, "a view of a temporary would dangle");

TEST(View, StridesFollowTransposesAndPermutations) {
  const ConstView tensor(nullptr, Type::f32, {2, 3, 5});
  EXPECT_EQ(tensor.byte_strides(), (Dims{60, 20, 4}));
  EXPECT_EQ(tensor.transposed().shape(), (Dims{2, 5, 3}));
  EXPECT_EQ(tensor.permuted({1, 2, 0}).byte_strides(), (Dims{20, 4, 60}));
  EXPECT_THROW(static_cast<void>(tensor.permuted({0, 0, 1})), Error);
  EXPECT_THROW(static_cast<void>(tensor.permuted({1, 0})), Error);
}

TEST(View, AContainerMustHoldEveryElement) {
  std::vector<float> values(11);
  EXPECT_EQ(view(values, {3, 3}, {4, 1}).data(), values.data());
  EXPECT_THAT([&] { view(values, {3, 4}); }, ThrowsMessage<Error>(HasSubstr("needs 48 bytes")));
  EXPECT_THAT([&] { view(values, {2, 2}, {-2, 1}); }, ThrowsMessage<Error>(HasSubstr("before")));
}

TEST(View, ImpossibleShapesAreRefused) {
  constexpr auto huge = std::numeric_limits<std::int64_t>::max() / 2;
  const float* none = nullptr;
  EXPECT_THAT([&] { view(none, {2, -1}); }, ThrowsMessage<Error>(HasSubstr("negative")));
  EXPECT_THAT([&] { view(none, {huge, 0, huge}); }, ThrowsMessage<Error>(HasSubstr("too large")));
  EXPECT_THAT([&] { view(none, {3, 3}, {huge, 1}); }, ThrowsMessage<Error>(HasSubstr("too large")));
  EXPECT_THAT([&] { view(none, {3, 3}, {1}); }, ThrowsMessage<Error>(HasSubstr("one stride")));
  EXPECT_THAT([&] { view(none, std::vector<int>(13, 1)); }, ThrowsMessage<Error>(HasSubstr("12")));
  EXPECT_THROW(ConstView(none, static_cast<Type>(200), {1}), Error);
}

}  // namespace
}  // namespace tilemul
