// The overlap checks against brute force: exactly the products that share a byte are refused.
#include <gmock/gmock.h>

#include <map>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

/// How many elements of a three-dimensional view hold each byte.
std::map<const std::byte*, int> bytes_of(const ConstView& view) {
  std::map<const std::byte*, int> holders;
  const Dims& shape = view.shape();
  const Dims& strides = view.byte_strides();
  for (Index at = 0; at < shape[0] * shape[1] * shape[2]; ++at) {
    const Index offset = (at / shape[2] / shape[1] * strides[0]) +
                         (at / shape[2] % shape[1] * strides[1]) + (at % shape[2] * strides[2]);
    for (Index byte = 0; byte < size_of(view.type()); ++byte) {
      ++holders[static_cast<const std::byte*>(view.data()) + offset + byte];
    }
  }
  return holders;
}

TEST(Overlap, MatchesBruteForce) {
  Random random(1);
  std::vector<std::byte> memory(4096);
  std::array<int, 2> outcomes{};
  for (int trial = 0; trial < 5000; ++trial) {
    const auto any_view = [&](const Dims& shape) {
      const auto unit = one_of<Index>(random, {1, 4});
      const Dims strides{unit * between(random, -30, 30), unit * between(random, -30, 30),
                         unit * between(random, -30, 30)};
      return View(&memory[2048 + between(random, -40, 40)], one_of(random, {Type::f16, Type::f32}),
                  shape, ByteStrides(strides));
    };
    const Index batch = between(random, 1, 3);
    const Index m = between(random, 1, 4);
    const Index n = between(random, 1, 4);
    const View a = any_view({batch, m, 2});
    const View c = any_view({batch, m, n});
    const auto read = bytes_of(a);
    const bool clashes = std::ranges::any_of(bytes_of(c), [&](const auto& byte) {
      return byte.second > 1 || read.contains(byte.first);
    });
    bool refused = false;
    try {
      matmul(a, Tensor(Type::f32, {2, n}), c);
    } catch (const Error&) {
      refused = true;
    }
    ASSERT_EQ(refused, clashes) << "trial " << trial;
    ++outcomes.at(refused ? 1 : 0);
  }
  EXPECT_THAT(outcomes, testing::Each(testing::Gt(500)));
}

TEST(Overlap, SlicesWithDifferentStepsAreAccepted) {
  constexpr Index rows = 50'000;
  std::vector<float> matrix(2 * rows * 8, 1);
  matmul(view(matrix.data(), {rows, 4}, {16, 1}), Tensor(Type::f32, {4, 4}).fill(1),
         view(&matrix[4], {rows, 4}, {8, 1}));
  EXPECT_EQ(std::ranges::count(matrix, 4), rows * 4);
}

TEST(Overlap, BlocksOfOneMatrixAreAccepted) {
  // The update of an LU factorisation: A22 -= A21 A12.
  constexpr Index size = 700;
  constexpr Index block = 64;
  constexpr Index rest = size - block;
  std::vector<double> matrix(size * size, 1);
  const auto part = [&](Index row, Index column, const Dims& shape) {
    return view(&matrix[(row * size) + column], shape, {size, 1});
  };
  matmul(part(block, 0, {rest, block}), part(0, block, {block, rest}),
         part(block, block, {rest, rest}), {.alpha = -1, .beta = 1});
  EXPECT_EQ(std::ranges::count(matrix, 1 - block), rest * rest);
}

}  // namespace
}  // namespace tilemul::test
