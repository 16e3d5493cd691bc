// `Brgemm` has the bits of the reference on its blocks joined along K.
#include "api/brgemm.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "support/draw.hpp"
#include "tilemul/tilemul.h"

namespace tilemul::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Some blocks of [K, N], and a choice of them that is named in one of the three ways.
class Chosen {
 public:
  Chosen(Random& random, Type type, Index depth, Index columns, Index count, bool plain, bool packs)
      : pool_(plain ? Tensor(type, {count + 1, depth, columns}).randomize(random)
                    : any_tensor(random, type, {count + 1, depth, columns})),
        blocks(packs ? ConstView(packed_.emplace(pool_.view())) : ConstView(pool_.view())),
        joined(type, {count * depth, columns}) {
    const Index stride = blocks.byte_strides()[0];
    const Index way = between(random, 0, 2);
    const std::vector<double> values = pool_.values();
    for (Index block = 0; block < count; ++block) {
      picks_.push_back(way == 0 ? block : between(random, 0, count));
      offsets_.push_back(picks_.back() * stride);
      addresses_.push_back(static_cast<const std::byte*>(blocks.data()) + offsets_.back());
    }
    const Index size = depth * columns;
    joined.fill([&](Index at) { return values[(picks_[at / size] * size) + (at % size)]; });
    places = std::array{at_stride(blocks.data(), stride), at_offsets(blocks.data(), offsets_),
                        at_addresses(addresses_)}[way];
  }

 private:
  Tensor pool_;
  std::optional<Packed> packed_;
  std::vector<Index> picks_;
  std::vector<Index> offsets_;
  std::vector<const void*> addresses_;

 public:
  ConstView blocks;
  Tensor joined;
  BlockPlaces places;
};

std::string check_blocks(const cpu::Isa& isa, Random& random) {
  const bool plain = one_in(random, 2);
  const bool integers = !plain && one_in(random, 2);
  const Type a_type = plain ? one_of(random, {Type::f32, Type::f32, Type::f64})
                            : any_operand_type(random, integers);
  const Type b_type = plain ? one_of(random, {a_type, a_type, Type::bf16, Type::f16})
                            : any_operand_type(random, integers);
  const auto count = one_of<Index>(random, {0, 1, 2, 3, 9, 70});
  const Index k = between(random, 1, one_of<Index>(random, {4, 40, 300}));
  const auto [m, n, depth] = any_sizes(random, count * k, 300'000);
  if (m == 0 || n == 0) return "";
  const Chosen a(random, a_type, k, m, count, false, !plain && one_in(random, 6));
  const Chosen b(random, b_type, k, n, count, plain, one_in(random, 3));
  const bool exact = is_integer(a_type) && is_integer(b_type);
  const Type sums = exact ? Type::i32 : accumulator_of(a_type, b_type);
  const Tensor c =
      plain ? Tensor(sums, {m, n}).randomize(random) : any_tensor(random, sums, {m, n}, true);
  const Tensor d = any_tensor(random, any_output_type(random), {m, n}, true);
  BrgemmOptions options{.beta = one_of(random, {0.0, 0.0, 1.0, exact ? 1 : -0.7}),
                        .determinism = Determinism::portable,
                        .output = d.view()};
  Drawer drawer(random);
  drawer.draw_epilogue(d, options.epilogue);
  const ConstView left = a.joined.view().transposed();
  const Tensor expected_c = expected_product(left, b.joined, c, {.beta = options.beta});
  const Tensor expected_d = expected_product(left, b.joined, d, options.epilogue);

  const BlockProduct kernel(a.blocks.transposed(), b.blocks, c, options, isa, any_tuning(random));
  const Index bytes = kernel.workspace_bytes(count);
  const Tensor workspace(Type::u8, {bytes}, {.misalignment = 1});
  kernel.run(count, a.places, b.places, c.view().data(),
             {static_cast<std::byte*>(workspace.view().data()), static_cast<std::size_t>(bytes)});
  std::string difference = c.difference_from(expected_c);
  if (difference.empty() && options.beta == 0) {
    std::array<const void*, max_post_op_tensors> post_op_data{};
    kernel.finish(c.view().data(), tensors_of(left, b.joined, d, options.epilogue, post_op_data));
    difference = c.difference_from(expected_c) + d.difference_from(expected_d);
  }
  if (difference.empty()) return "";
  return text(difference, ": ", count, " of ", describe_view(a.blocks.transposed()),
              describe_view(b.blocks), describe_view(c), describe_view(d), bytes);
}

using BatchReduce = OnEachIsa;

TEST_P(BatchReduce, EqualsTheReferenceOnTheJoinedBlocks) {
  EXPECT_TRUE(for_random_products(4, [](Random& random) { return check_blocks(isa(), random); }));
}

TILEMUL_ON_EACH_ISA(BatchReduce, floats_and_integers);

TEST(Brgemm, PlainFloatsNeedNoWorkspaceUpToASpan) {
  const View block(nullptr, Type::f32, {32, 32});
  EXPECT_EQ(Brgemm(block, block, block).workspace_bytes(512), 0);
  EXPECT_GT(Brgemm(block, block, block).workspace_bytes(513), 0);
}

TEST(Brgemm, BadInputIsNamedAndLeavesC) {
  const Tensor x = Tensor(Type::f32, {4, 4}).fill(1);
  const Tensor bytes = Tensor(Type::i8, {4, 4}).fill(1);
  const Tensor c = Tensor(Type::f32, {4, 4}).fill(7);
  const Tensor whole(Type::i32, {4, 4});
  void* const out = c.view().data();
  const BlockPlaces some = at_stride(x.view().data(), 0);
  const std::array<const void*, 2> listed{x.view().data(), nullptr};
  const Brgemm kernel(x, x, c);
  const auto refuses = [](const std::function<void()>& action, const char* words) {
    EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refuses([&] { Brgemm(bytes, bytes, c); }, "c must be a strided i32");
  refuses([&] { Brgemm(bytes, bytes, whole, {.beta = 2}); }, "beta is 2");
  refuses([&] { Brgemm(x, quantize(x, "int8"), c); }, "b has scales");
  refuses([&] { Brgemm(x, Tensor(Type::f32, {5, 4}), c); }, "[5, 4]");
  refuses([&] { Brgemm(x, x, c, {.epilogue = {.post_ops = {relu()}}}); }, "no output");
  refuses([&] { kernel.run(-1, some, some, out); }, "count is -1");
  refuses([&] { kernel.run(1, some, {}, out); }, "b has no blocks");
  refuses([&] { kernel.run(1, some, some, nullptr); }, "c is a null pointer");
  refuses([&] { kernel.run(2, at_addresses(listed), some, out); }, "block 1 of a is a null");
  refuses([&] { kernel.run(3, at_addresses(listed), some, out); }, "a lists 2 blocks");
  refuses([&] { Brgemm(bytes, x, c).run(1, some, some, out); }, "workspace has 0 bytes");
  refuses([&] { kernel.finish(out, {.c = out}); }, "no epilogue");
  refuses([&] { Brgemm(x, x, c, {.output = c.view().transposed()}).finish(out, {.c = out}); },
          "without being c");
  EXPECT_THAT(c.values(), testing::Each(7));
}

TEST(Brgemm, WorksFromC) {
  const std::array<std::uint8_t, 4> a{255, 1, 2, 3};
  const std::array<std::int8_t, 4> b{127, 127, -1, -2};
  const std::array<std::int64_t, 2> offsets{2, 0};
  const float bias = 0.5;
  std::int32_t c = 100;
  float d = 0;
  const tilemul_tensor left = tilemul_matrix(nullptr, TILEMUL_U8, 1, 2);
  const tilemul_tensor right = tilemul_matrix(nullptr, TILEMUL_I8, 2, 1);
  const tilemul_tensor sums = tilemul_matrix(nullptr, TILEMUL_I32, 1, 1);
  const tilemul_tensor output = tilemul_matrix(nullptr, TILEMUL_F32, 1, 1);
  tilemul_options options = tilemul_default_options();
  options.bias = &output;
  tilemul_brgemm* kernel = nullptr;
  ASSERT_EQ(tilemul_brgemm_create(&left, &right, &sums, 1, &output, &options, &kernel), TILEMUL_OK);
  std::size_t bytes = 0;
  EXPECT_EQ(tilemul_brgemm_workspace_bytes(kernel, 2, &bytes), TILEMUL_OK);
  std::vector<std::byte> workspace(bytes);
  const tilemul_blocks rows{a.data(), 2, nullptr, nullptr};
  const tilemul_blocks columns{b.data(), 0, offsets.data(), nullptr};
  EXPECT_EQ(tilemul_brgemm_run(kernel, 2, &rows, nullptr, &c, workspace.data(), bytes),
            TILEMUL_BAD_INPUT);
  EXPECT_EQ(tilemul_brgemm_run(kernel, 2, &rows, &columns, &c, workspace.data(), bytes),
            TILEMUL_OK);
  EXPECT_EQ(c, 100 - 255 - 2 + (5 * 127));
  tilemul_run run{};
  run.size = sizeof run;
  run.c = &d;
  run.bias = &bias;
  EXPECT_EQ(tilemul_brgemm_finish(kernel, &c, &run), TILEMUL_OK);
  EXPECT_EQ(d, 478.5);
  tilemul_brgemm_destroy(kernel);
}

}  // namespace
}  // namespace tilemul::test
