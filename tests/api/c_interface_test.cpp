// The C interface gives the bits of the C++ one, and a status where that throws.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "support/tensor.hpp"
#include "tilemul/tilemul.h"
#include "tilemul/tilemul.hpp"

namespace tilemul::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

tilemul_tensor in_c(const ConstView& view) {
  tilemul_tensor tensor{};
  tensor.data = view.data();
  tensor.type = TILEMUL_F64 + static_cast<int>(view.type());
  tensor.layout = TILEMUL_BYTE_STRIDED;
  tensor.rank = view.rank();
  std::ranges::copy(view.shape(), tensor.shape);
  std::ranges::copy(view.byte_strides(), tensor.strides);
  return tensor;
}

/// A tensor as both interfaces see it.
struct Both {
  Both(Random& random, Type type, const Dims& shape)
      : cpp(Tensor(type, shape).randomize(random)), c(in_c(cpp.view())) {}
  [[nodiscard]] const void* data() const { return c.data; }

  Tensor cpp;
  tilemul_tensor c;
};

std::string refusal(tilemul_status status) {
  EXPECT_EQ(status, TILEMUL_BAD_INPUT);
  return tilemul_last_error();
}

class CInterface : public testing::Test {
 protected:
  Random random{4};
  Both a{random, Type::f32, {5, 300}};
  Both b{random, Type::bf16, {300, 18}};
  Both c{random, Type::f32, {5, 18}};
  Tensor expected = c.cpp.clone();
  tilemul_options options = tilemul_default_options();
};

TEST_F(CInterface, EveryOptionReachesAProductAndAPlan) {
  const Both codes(random, Type::u4, {18, 300});
  const Both scales(random, Type::f16, {18, 10});
  const Both zero_points(random, Type::u4, {18, 10});
  const Both bias(random, Type::f32, {18});
  const Both mask(random, Type::i4, {5, 1});
  const Both other(random, Type::f32, {1, 18});
  const Quantized weights(codes.cpp.view(),
                          {scales.cpp.view(), zero_points.cpp.view(), {1, 32}, 3});
  const Tensor start = c.cpp.clone();
  matmul(a.cpp, weights.transposed(), expected,
         {.alpha = 0.5,
          .beta = 2,
          .bias = bias.cpp,
          .post_ops = {post_op(Op::elu, {0.25}), select(mask.cpp.view(), other.cpp.view()), mul(3)},
          .out_scale = 7,
          .out_zero_point = 3,
          .precision = Precision::int8});

  const tilemul_tensor three = tilemul_number(3);
  const tilemul_tensor seven = tilemul_number(7);
  const tilemul_quantization quantization{&scales.c, &zero_points.c, &three, 0, 32};
  tilemul_tensor right = tilemul_transposed(codes.c);
  right.quantization = &quantization;
  const std::array<tilemul_post_op, 3> post_ops{{{"elu", {0.25}, 1, 0, nullptr, nullptr},
                                                 {"select", {}, 0, 0, &other.c, &mask.c},
                                                 {"mul", {}, 0, 0, &three, nullptr}}};
  options.alpha = 0.5;
  options.beta = 2;
  options.bias = &bias.c;
  options.post_ops = post_ops.data();
  options.post_op_count = post_ops.size();
  options.out_scale = &seven;
  options.out_zero_point = &three;
  options.precision = TILEMUL_PRECISION_INT8;
  options.determinism = TILEMUL_PORTABLE;
  options.schedule = TILEMUL_STREAM_K;
  options.threads = 2;
  ASSERT_EQ(tilemul_matmul(&a.c, &right, &c.c, &options), TILEMUL_OK) << tilemul_last_error();
  EXPECT_EQ(c.cpp.difference_from(expected), "");

  tilemul_plan* plan = nullptr;
  ASSERT_EQ(tilemul_plan_create(&a.c, &right, &c.c, &options, &plan), TILEMUL_OK);
  EXPECT_EQ(tilemul_plan_workers(plan), 2);
  EXPECT_STRNE(tilemul_plan_summary(plan), "");
  std::vector<std::byte> workspace(tilemul_plan_workspace_bytes(plan));
  const std::array post_op_data{mask.data(), other.data()};
  tilemul_run run{};
  run.size = sizeof run;
  run.a = a.data();
  run.b = codes.data();
  run.c = start.view().data();
  run.bias = bias.data();
  run.b_scale = scales.data();
  run.b_zero_point = zero_points.data();
  run.post_ops = post_op_data.data();
  run.post_op_tensor_count = post_op_data.size();
  run.workspace = workspace.data();
  EXPECT_THAT(refusal(tilemul_plan_run(plan, &run)), HasSubstr("workspace has 0 bytes"));
  run.workspace_bytes = workspace.size();
  EXPECT_EQ(tilemul_plan_run(plan, &run), TILEMUL_OK) << tilemul_last_error();
  EXPECT_EQ(start.difference_from(expected), "");
  tilemul_plan_destroy(plan);
}

TEST_F(CInterface, LayoutsConvertAndMultiply) {
  matmul(a.cpp, b.cpp, expected);
  for (const int layout : {TILEMUL_ROW_MAJOR, TILEMUL_STRIDED, TILEMUL_NZ, TILEMUL_ZN}) {
    tilemul_tensor copy = tilemul_matrix(nullptr, TILEMUL_BF16, 300, 18);
    copy.layout = layout == TILEMUL_STRIDED ? TILEMUL_ROW_MAJOR : layout;
    std::size_t size = 0;
    ASSERT_EQ(tilemul_storage_bytes(&copy, &size), TILEMUL_OK);
    EXPECT_EQ(size, layout < TILEMUL_NZ ? 300 * 18 * 2 : 304 * 32 * 2);
    std::vector<std::byte> bytes(size);
    copy.data = bytes.data();
    copy.layout = layout;
    std::ranges::copy(Dims{1, 300}, copy.strides);
    ASSERT_EQ(tilemul_convert(&b.c, &copy, 1, nullptr), TILEMUL_OK);
    c.cpp.fill(0);
    ASSERT_EQ(tilemul_matmul(&a.c, &copy, &c.c, nullptr), TILEMUL_OK);
    EXPECT_EQ(c.cpp.difference_from(expected), "") << layout;
  }
}

TEST_F(CInterface, PackedOperandsSurviveFilesAndBytes) {
  matmul(a.cpp, b.cpp, expected);
  std::array<tilemul_packed*, 3> packed{};
  ASSERT_EQ(tilemul_pack(&b.c, tilemul_serial_executor(), packed.data()), TILEMUL_OK);
  const auto path = std::filesystem::temp_directory_path() / ("c-" + std::to_string(getpid()));
  ASSERT_EQ(tilemul_packed_save(packed[0], path.c_str()), TILEMUL_OK);
  ASSERT_EQ(tilemul_packed_load(path.c_str(), TILEMUL_VERIFY_EVERYTHING, &packed[1]), TILEMUL_OK);
  std::size_t size = 0;
  ASSERT_EQ(tilemul_packed_write(packed[0], nullptr, 0, &size), TILEMUL_OK);
  EXPECT_EQ(size, std::filesystem::file_size(path));
  EXPECT_EQ(size, tilemul_packed_size_bytes(packed[0]) + 256);
  std::filesystem::remove(path);
  std::vector<unsigned char> bytes(size);
  EXPECT_THAT(refusal(tilemul_packed_write(packed[0], bytes.data(), size - 1, &size)),
              HasSubstr("capacity"));
  ASSERT_EQ(tilemul_packed_write(packed[0], bytes.data(), size, &size), TILEMUL_OK);
  ASSERT_EQ(tilemul_packed_from_bytes(bytes.data(), size, TILEMUL_VERIFY_HEADER, &packed[2]), 0);
  for (tilemul_packed* const operand : packed) {
    const tilemul_tensor right = tilemul_packed_tensor(operand);
    EXPECT_THAT(std::span(right.shape, right.rank), ElementsAre(300, 18));
    c.cpp.fill(0);
    EXPECT_EQ(tilemul_matmul(&a.c, &right, &c.c, nullptr), TILEMUL_OK);
    EXPECT_EQ(c.cpp.difference_from(expected), "");
    tilemul_plan* plan = nullptr;
    ASSERT_EQ(tilemul_plan_create(&a.c, &right, &c.c, nullptr, &plan), TILEMUL_OK);
    for (const void* data : {right.data, tilemul_packed_data(operand)}) {
      tilemul_run run{};
      run.size = sizeof run;
      run.a = a.data();
      run.b = data;
      run.c = c.cpp.fill(0).view().data();
      EXPECT_EQ(tilemul_plan_run(plan, &run), TILEMUL_OK);
      EXPECT_EQ(c.cpp.difference_from(expected), "");
    }
    tilemul_plan_destroy(plan);
    tilemul_packed_destroy(operand);
  }
  bytes.back() ^= 1U;
  EXPECT_THAT(refusal(tilemul_packed_from_bytes(bytes.data(), size, 0, packed.data())),
              HasSubstr("damaged"));
}

TEST_F(CInterface, GroupsTakeABatchOrAnArray) {
  const Both experts(random, Type::f16, {2, 300, 18});
  const std::array<std::int64_t, 2> offsets{2, 5};
  grouped_matmul(a.cpp, experts.cpp, offsets, expected);
  const auto* const first = static_cast<const Float16*>(experts.data());
  const std::array matrices{tilemul_matrix(first, TILEMUL_F16, 300, 18),
                            tilemul_matrix(first + (300 * 18), TILEMUL_F16, 300, 18)};
  for (const tilemul_tensor* weights : {&experts.c, matrices.data()}) {
    c.cpp.fill(0);
    EXPECT_EQ(tilemul_grouped_matmul(&a.c, weights, offsets.data(), 2, &c.c, nullptr), TILEMUL_OK);
    EXPECT_EQ(c.cpp.difference_from(expected), "");
  }
}

TEST_F(CInterface, ResultDescribesTheOutput) {
  const tilemul_tensor left = tilemul_matrix(nullptr, TILEMUL_U8, 3, 4);
  const tilemul_tensor right = tilemul_vector(nullptr, TILEMUL_I8, 4);
  tilemul_tensor result{};
  ASSERT_EQ(tilemul_result(&left, &right, nullptr, &result), TILEMUL_OK);
  EXPECT_EQ(result.type, TILEMUL_I32);
  EXPECT_THAT(std::span(result.shape, result.rank), ElementsAre(3));
  options.alpha = 2;
  ASSERT_EQ(tilemul_result(&left, &right, &options, &result), TILEMUL_OK);
  EXPECT_EQ(result.type, TILEMUL_F32);
}

TEST_F(CInterface, TheCallersExecutorRunsTheTasks) {
  matmul(a.cpp, b.cpp, expected);
  int tasks = 0;
  const auto backwards = [](void* counter, int count, tilemul_task task, void* data) {
    *static_cast<int*>(counter) += count;
    while (count-- > 0) task(data, count);
  };
  ASSERT_EQ(tilemul_executor_create(3, backwards, &tasks, &options.executor), TILEMUL_OK);
  options.threads = 3;
  EXPECT_EQ(tilemul_matmul(&a.c, &b.c, &c.c, &options), TILEMUL_OK);
  EXPECT_EQ(c.cpp.difference_from(expected), "");
  EXPECT_GE(tasks, 3);
  tilemul_executor_destroy(options.executor);
  tilemul_executor_destroy(tilemul_pool_executor());

  int count = 0;
  EXPECT_EQ(tilemul_set_num_threads(5), TILEMUL_OK);
  EXPECT_EQ(tilemul_get_num_threads(&count), TILEMUL_OK);
  EXPECT_EQ(count, 5);
  EXPECT_THAT(refusal(tilemul_set_num_threads(-1)), HasSubstr("-1"));
  EXPECT_EQ(tilemul_set_num_threads(0), TILEMUL_OK);
}

TEST_F(CInterface, BadArgumentsGiveAStatusAndLeaveTheOutput) {
  const auto with_b = [&](const auto& change) {
    tilemul_tensor changed = b.c;
    change(changed);
    return refusal(tilemul_matmul(&a.c, &changed, &c.c, nullptr));
  };
  EXPECT_THAT(with_b([](auto& t) { t.type = 0; }), HasSubstr("b.type is 0"));
  EXPECT_THAT(with_b([](auto& t) { t.rank = 13; }), HasSubstr("b.rank is 13"));
  EXPECT_THAT(with_b([](auto& t) { t.layout = 99; }), HasSubstr("b.layout is 99"));
  EXPECT_THAT(with_b([](auto& t) { t.data = nullptr; }), HasSubstr("null"));
  EXPECT_THAT(with_b([](auto& t) { t.shape[0] = 299; }), HasSubstr("299 rows"));
  EXPECT_THAT(with_b([](auto& t) { t = tilemul_packed_tensor(nullptr); }),
              HasSubstr("b is a null"));
  const auto with_options = [&](const auto& change) {
    tilemul_options changed = options;
    change(changed);
    return refusal(tilemul_matmul(&a.c, &b.c, &c.c, &changed));
  };
  EXPECT_THAT(with_options([](auto& o) { o.size = 0; }), HasSubstr("options.size is 0"));
  EXPECT_THAT(with_options([](auto& o) { o.schedule = 9; }), HasSubstr("schedule is 9"));
  EXPECT_THAT(with_options([](auto& o) { o.reserved = 1; }), HasSubstr("reserved"));
  EXPECT_THAT(with_options([](auto& o) { o.post_op_count = 1; }), HasSubstr("post_ops is a null"));
  EXPECT_THAT(refusal(tilemul_matmul(nullptr, &b.c, &c.c, nullptr)), HasSubstr("a is a null"));
  EXPECT_THAT(refusal(tilemul_plan_run(nullptr, nullptr)), HasSubstr("plan is a null"));
  EXPECT_EQ(c.cpp.difference_from(expected), "");

  const tilemul_tensor square = tilemul_matrix(c.data(), TILEMUL_F32, 2, 2);
  EXPECT_EQ(tilemul_matmul(&square, &square, &square, nullptr), TILEMUL_OVERLAP);
  std::thread([] { EXPECT_STREQ(tilemul_last_error(), ""); }).join();
}

TEST_F(CInterface, AnEarlierHeadersOptionsEndBeforeTheDevice) {
  options.size = offsetof(tilemul_options, device);
  options.device = "past the end";
  EXPECT_EQ(tilemul_matmul(&a.c, &b.c, &c.c, &options), TILEMUL_OK);
  options.size = sizeof options;
  EXPECT_THAT(refusal(tilemul_matmul(&a.c, &b.c, &c.c, &options)), HasSubstr("is unknown"));
}

TEST_F(CInterface, ALaterHeadersOptionsWorkUntilTheyUseANewMember) {
  struct {
    tilemul_options known;
    std::int64_t added;
  } later{options, 0};
  later.known.size = sizeof later;
  EXPECT_EQ(tilemul_matmul(&a.c, &b.c, &c.c, &later.known), TILEMUL_OK);
  later.added = 1;
  EXPECT_THAT(refusal(tilemul_matmul(&a.c, &b.c, &c.c, &later.known)), HasSubstr("upgrade"));
}

}  // namespace
}  // namespace tilemul::test
