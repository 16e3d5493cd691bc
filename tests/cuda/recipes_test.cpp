// Kernels that are picked by hand, so that what is tested does not depend on the cost model. The
// cases named `hopper` need sm_90a.
#include <map>

#include "cuda/launch.hpp"
#include "device/forms.hpp"

namespace tilemul::test {
namespace {

using cuda::Kernel;
using cuda::Reader;

bool is_same(const Kernel& one, const Kernel& other) {
  return one.function == other.function && one.math == other.math && one.rows == other.rows &&
         one.columns == other.columns && one.cluster.down == other.cluster.down &&
         one.cluster.across == other.cluster.across && one.strips == other.strips &&
         one.cluster.deep == other.cluster.deep && one.stages == other.stages &&
         one.threads == other.threads;
}

/// With the CPU's bits, so no sum may round. `options.threads` counts the kernel's workers.
void require_with(const Kernel& kernel, const Tensor& a, const ConstView& b, const Tensor& c,
                  const Options& options) {
  const Tensor expected = c.clone();
  Options on_cpu = options;
  on_cpu.determinism = Determinism::portable;
  matmul(a.view(), b, expected, on_cpu);

  const Problem problem = describe(a.view(), b, c.view(), options);
  const DeviceRequest request{0, options.threads * kernel.cluster.size(), options.schedule,
                              Determinism::repeatable, std::nullopt};
  const cuda::Gpu& device = cuda::gpu_at(0);
  const std::vector<cuda::Recipe> recipes = cuda::all_recipes(problem, request, device);
  const auto recipe = std::ranges::find_if(recipes, [&](const cuda::Recipe& candidate) {
    return is_same(*candidate.kernel, kernel) && !candidate.is_swapped();
  });
  TILEMUL_REQUIRE(recipe != recipes.end(), text(kernel.rows, "x", kernel.columns));
  TILEMUL_REQUIRE((recipe->split.sharers > 0) == (options.schedule == Schedule::stream_k),
                  recipe->summary());

  const Mirror left(a.view());
  const Mirror right(b);
  const Mirror result(c.view());
  const auto bias = options.bias ? std::optional<Mirror>(*options.bias) : std::nullopt;
  BoundTensors tensors{
      {left.data(), right.data(), result.data(), bias ? bias->data() : nullptr, {}}, std::nullopt};
  // Only packed weights have scales here, and those lie with their codes.
  for (std::size_t index = 0; index < problem.attribute_tensors().size(); ++index) {
    tensors.attribute_tensors[index] =
        problem.attribute_tensors()[index].base({left.data(), right.data(), result.data()});
  }
  const auto workspace = device_memory(recipe->workspace_bytes);
  launch(problem, request, device, *recipe, tensors, workspace.get(), nullptr);
  result.copy_back();
  TILEMUL_REQUIRE_EMPTY(c.difference_from(expected).empty()
                            ? ""
                            : c.difference_from(expected) + "; " + recipe->summary());
}

Type type_of(const Kernel& kernel) {
  constexpr std::array types{Type::f16, Type::bf16, Type::f32, Type::f32,
                             Type::f64, Type::i8,   Type::e4m3};
  return types[static_cast<std::size_t>(kernel.math)];
}

Precision precision_of(const Kernel& kernel) {
  return kernel.math == cuda::Math::tf32 ? Precision::tf32 : Precision::full;
}

/// Each product is deeper than the pipeline, and ragged. The kernels take turns at the layouts.
void require_every_kernel(Reader reader, std::size_t count) {
  Random random(1);
  std::size_t turn = 0;
  for (const Kernel& kernel : cuda::gpu_at(0).kernels) {
    if (kernel.reader != reader) continue;
    const Type type = type_of(kernel);
    const bool is_shared = turn % 3 == 0;
    const Index m = kernel.rows - 3;
    const Index n = kernel.columns - (turn % 5 == 0 ? 5 : 8);
    const Index k = std::max(kernel.depth * (kernel.stages + 1), is_shared ? 256 : 0) + 3;
    const bool may_turn = size_of(type) == 2;
    require_with(
        kernel,
        aligned_matrix(random, type, m, k, may_turn && turn % 2 == 1 ? Form::columns : Form::rows),
        aligned_matrix(random, type, k, n,
                       may_turn && turn / 2 % 2 == 1 ? Form::rows : Form::columns)
            .view(),
        aligned_matrix(random, result_type(type, type), m, n, Form::rows),
        {.precision = precision_of(kernel),
         .schedule = is_shared ? Schedule::stream_k : Schedule::data_parallel,
         .threads = is_shared ? 2 : 1});
    ++turn;
  }
  TILEMUL_REQUIRE(turn >= count, text(turn));
}

TILEMUL_CASE(kernels_each_multiply) { require_every_kernel(Reader::dense, 16); }

TILEMUL_CASE(hopper_kernels_each_multiply) { require_every_kernel(Reader::tma, 40); }

/// The kernels of a shape take turns at the types, and at the two epilogues.
TILEMUL_CASE(hopper_light_kernels_each_multiply) {
  Random random(9);
  std::map<std::array<int, 5>, std::vector<const Kernel*>> by_shape;
  for (const Kernel& kernel : cuda::gpu_at(0).kernels) {
    if (kernel.reader != Reader::light) continue;
    const auto [down, across, deep] = kernel.cluster;
    by_shape[{kernel.rows, kernel.columns, down, across, deep}].push_back(&kernel);
  }
  std::size_t turn = 0;
  for (const auto& [shape, kernels] : by_shape) {
    const Kernel& kernel = *kernels[turn * 7 % kernels.size()];
    const Type type = type_of(kernel);
    const Index m = kernel.rows - (turn % 2 == 0 ? 3 : 37);
    const Index n = kernel.columns - (turn % 3 == 0 ? 5 : 8);
    const Index k = (kernel.depth * std::max(kernel.stages, 2 * kernel.cluster.deep)) + 3;
    require_with(
        kernel, aligned_matrix(random, type, m, k, Form::rows),
        aligned_matrix(random, type, k, n, turn % 4 < 2 ? Form::rows : Form::columns).view(),
        aligned_matrix(random, result_type(type, type), m, n, Form::rows),
        {.precision = precision_of(kernel)});
    ++turn;
  }
  TILEMUL_REQUIRE(turn >= 10, text(turn));
}

/// Their weights take turns at the types, groups and kinds of zero point.
TILEMUL_CASE(pipelines_of_thin_kernels) {
  Random random(2);
  int turn = 0;
  for (const Kernel& kernel : cuda::gpu_at(0).kernels) {
    if (kernel.reader != Reader::thin) continue;
    const Index group = 32 << (turn % 3);
    const Index k = (kernel.depth * (turn % 4 == 0 ? 2 : 9)) + 32;
    const Index n = 61 + (turn % 2 * 11);
    const Type type = turn / 2 % 2 == 0 ? Type::i4 : Type::u4;
    const Tensor bytes(Type::u8, {storage_bytes(type, {n, k})});
    const View codes(bytes.view().data(), type, {n, k});
    convert(Tensor(Type::i8, {n, k})
                .fill([&](Index) { return traits(type).lowest() + real(between(random, 0, 15)); })
                .view(),
            codes);
    const Tensor scales(turn % 5 < 3 ? Type::f16 : Type::bf16, {ceil_div(k, group), n});
    scales.fill([&](Index) { return one_of(random, {0.5, 1.0, 2.0}); });
    const Tensor zero_points(type == Type::i4 ? Type::i8 : Type::u8, {ceil_div(k, group), n});
    zero_points.fill(
        [&](Index) { return one_of(random, {0.0, 7.0, type == Type::i4 ? -101.0 : 201.0}); });
    const std::array kinds{Parameter(), Parameter(zero_points.view()), Parameter(5)};
    const Packed packed =
        pack(Quantized(codes.transposed(), {scales.view(), kinds[turn / 3 % 3], {group, 1}}));
    const Index m = (turn % 3 == 2 ? 2 * kernel.rows : kernel.rows) - 3;
    const bool is_shared = turn % 3 == 1;
    require_with(kernel,
                 aligned_matrix(random, kernel.math == cuda::Math::f16 ? Type::f16 : Type::bf16, m,
                                k, turn % 7 == 3 ? Form::columns : Form::rows),
                 packed, aligned_matrix(random, Type::f32, m, n, Form::rows),
                 {.schedule = is_shared ? Schedule::stream_k : Schedule::data_parallel,
                  .threads = is_shared ? 5 : 1});
    ++turn;
  }
  TILEMUL_REQUIRE(turn == 12, text(turn));
}

TILEMUL_CASE(pipelines_of_a_fold_with_many_sharers) {
  Random random(3);
  for (const Type type : {Type::f16, Type::i8, Type::f64}) {
    const std::string plan =
        require_product(random, type, type, {5, 21, (35 * 256) + 9}, Form::rows, Form::columns,
                        {.schedule = Schedule::stream_k, .threads = 35});
    TILEMUL_REQUIRE(plan.find("(1 shared by 35)") != std::string::npos, plan);
  }
}

TILEMUL_CASE(interface_plans_alike_whatever_it_planned_before) {
  const auto plans = [](Index first, Index step) {
    std::map<Index, std::string> found;
    for (Index number = first; number >= 0 && number < 96; number += step) {
      const ConstView a(nullptr, Type::f16, {Index{16} << (number % 4), 4096 + (number / 48)});
      const ConstView b(nullptr, Type::f16, {a.shape()[1], 512});
      const Options options{
          .determinism = number / 4 % 2 == 0 ? Determinism::repeatable : Determinism::invariant,
          .schedule = number / 8 % 2 == 0 ? Schedule::stream_k : Schedule::data_parallel,
          .threads = static_cast<int>(number / 16 % 3 * 7),
          .device = gpu};
      found[number] = Plan(a, b, View(nullptr, Type::f16, {a.shape()[0], 512}), options).summary();
    }
    return found;
  };
  const auto forwards = plans(0, 1);
  TILEMUL_REQUIRE(forwards == plans(95, -1), "");
  TILEMUL_REQUIRE(forwards.at(16) != forwards.at(24), forwards.at(16));
}

const Kernel& hopper_kernel(int block_rows, int block_columns, int cluster,
                            Reader reader = Reader::tma) {
  const auto& kernels = cuda::gpu_at(0).kernels;
  const auto found = std::ranges::find_if(kernels, [&](const Kernel& kernel) {
    return kernel.reader == reader && kernel.block_rows() == block_rows &&
           kernel.block_columns() == block_columns &&
           (reader == Reader::light ? kernel.cluster.deep : kernel.cluster.size()) == cluster;
  });
  TILEMUL_REQUIRE(found != kernels.end(), text(block_rows, "x", block_columns));
  return *found;
}

/// Short, and wrong if any barrier or wait of the kernels is taken away.
TILEMUL_CASE(hopper_pipelines) {
  Random random(6);
  const auto run = [&](const Kernel& kernel, Sizes sizes, Type c_type, const Options& options) {
    require_with(kernel, aligned_matrix(random, Type::f16, sizes.m, sizes.k, Form::rows),
                 aligned_matrix(random, Type::f16, sizes.k, sizes.n, Form::rows).view(),
                 aligned_matrix(random, c_type, sizes.m, sizes.n, Form::rows), options);
  };
  const Tensor bias = aligned_matrix(random, Type::f32, 1, 256, Form::rows);
  const Tensor long_bias = aligned_matrix(random, Type::f16, 1, 629, Form::rows);
  constexpr auto whole = Schedule::data_parallel;
  run(hopper_kernel(128, 128, 2), {136, 256, 512}, Type::f32,
      {.bias = bias.view(), .schedule = whole, .threads = 2});
  run(hopper_kernel(128, 192, 1), {20, 384, 16}, Type::f32, {.schedule = whole, .threads = 1});
  // The work could be assigned many tiles ahead, and the last tile is ragged.
  run(hopper_kernel(64, 128, 1), {20, 629, 16}, Type::f16,
      {.bias = long_bias.view(), .schedule = whole, .threads = 2});
  run(hopper_kernel(64, 64, 1), {20, 24, 300}, Type::f16,
      {.schedule = Schedule::stream_k, .threads = 2});
  require_product(random, Type::e4m3, Type::e4m3, {20, 24, 16}, Form::rows, Form::columns, {});
  run(hopper_kernel(64, 128, 1, Reader::light), {60, 256, 80}, Type::f32, {.bias = bias.view()});
  run(hopper_kernel(64, 64, 2, Reader::light), {60, 77, 300}, Type::f16, {});
}

}  // namespace
}  // namespace tilemul::test
