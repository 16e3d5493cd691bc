// Kernels that are picked by hand, so that what is tested does not depend on the cost model. The
// cases named `hopper` need sm_90a.
#include <map>
#include <set>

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
  TILEMUL_REQUIRE(recipe != recipes.end(),
                  text("no plan has a tile of ", kernel.rows, "x", kernel.columns, " for ",
                       problem.m, "x", problem.n, "x", problem.k));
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

std::vector<Kernel> kernels_of(Reader reader) {
  std::vector<Kernel> found;
  for (const auto& [kind, kernels] : cuda::gpu_at(0).kernels) {
    if (kind.reader == reader) found.insert(found.end(), kernels.begin(), kernels.end());
  }
  return found;
}

/// Every width of every arithmetic, and every cluster of either height.
std::vector<Kernel> covering(std::vector<Kernel> kernels) {
  Random random(5);
  std::ranges::shuffle(kernels, random);
  std::set<std::pair<cuda::Math, int>> widths;
  std::set<std::array<int, 4>> clusters;
  std::erase_if(kernels, [&](const Kernel& kernel) {
    const auto [down, across, deep] = kernel.cluster;
    const bool has_new_width = widths.emplace(kernel.math, kernel.block_columns()).second;
    return !clusters.insert({kernel.block_rows(), down, across, deep}).second && !has_new_width;
  });
  return kernels;
}

/// The product is deeper than the pipeline, and ragged. Its layouts and epilogue are random.
void require_kernel(const Kernel& kernel, Random& random) {
  const auto one_in = [&](int count) { return between(random, 1, count) == 1; };
  const Type type = type_of(kernel);
  const bool is_light = kernel.reader == Reader::light;
  const bool is_shared = !is_light && one_in(3);
  const bool is_narrowed =
      cuda::uses_tma(kernel.reader) && kernel.block_columns() % cuda::box_lines != 0;
  const bool is_turned = is_narrowed || one_in(3);
  const Index tiles = is_light && one_in(3) ? 2 : 1;
  const Index m = (tiles * kernel.rows) - one_of(random, {3, 8, kernel.rows * 3 / 8});
  const Index n = (tiles * kernel.columns) - one_of(random, {5, 8, 8});
  const int stages = std::max(kernel.stages + 1, 2 * kernel.cluster.deep);
  const Index k = std::max(kernel.depth * stages, is_shared ? 256 : 0) + 3;
  const bool may_turn = size_of(type) == 2;
  const Tensor a =
      aligned_matrix(random, type, m, k, may_turn && one_in(2) ? Form::columns : Form::rows);
  const Tensor b = aligned_matrix(
      random, type, k, n, may_turn && !is_narrowed && one_in(2) ? Form::rows : Form::columns);
  const Tensor bias =
      aligned_matrix(random, Type::f32, is_turned ? m : 1, is_turned ? 1 : n, Form::rows);
  Options options{.precision = precision_of(kernel)};
  if (!is_light) {
    options.schedule = is_shared ? Schedule::stream_k : Schedule::data_parallel;
    options.threads = is_shared ? 2 : 1;
  }
  if (one_in(2)) options.bias = bias.view();
  const Type wide = type == Type::f64 ? Type::f64 : one_of(random, {Type::f32, Type::bf16});
  const Type c_type = type == Type::i8 && !options.bias ? Type::i32 : wide;
  require_with(kernel, a, b.view(),
               aligned_matrix(random, c_type, m, n, is_turned ? Form::columns : Form::rows),
               options);
}

void require_kernels(const std::vector<Kernel>& kernels, std::size_t least) {
  TILEMUL_REQUIRE(kernels.size() >= least, text(kernels.size()));
  Random random(1);
  for (const Kernel& kernel : kernels) require_kernel(kernel, random);
}

TILEMUL_CASE(kernels_each_multiply) { require_kernels(kernels_of(Reader::dense), 16); }

TILEMUL_CASE(hopper_kernels_each_multiply) {
  require_kernels(covering(kernels_of(Reader::tma)), 70);
}

TILEMUL_CASE(hopper_light_kernels_each_multiply) {
  require_kernels(covering(kernels_of(Reader::light)), 70);
}

TILEMUL_CASE(whole_table_of_hopper_kernels) {
  for (const Reader reader : {Reader::tma, Reader::light}) require_kernels(kernels_of(reader), 500);
}

/// Their weights take turns at the types, groups and kinds of zero point.
TILEMUL_CASE(pipelines_of_thin_kernels) {
  Random random(2);
  int turn = 0;
  std::vector<Kernel> kernels = kernels_of(Reader::thin);
  std::ranges::stable_sort(kernels, {}, &Kernel::threads);
  for (const Kernel& kernel : kernels) {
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

Kernel hopper_kernel(int block_rows, int block_columns, int cluster, Reader reader = Reader::tma) {
  const std::vector<Kernel> kernels = kernels_of(reader);
  const auto found = std::ranges::find_if(kernels, [&](const Kernel& kernel) {
    return kernel.block_rows() == block_rows && kernel.block_columns() == block_columns &&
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
  require_with(hopper_kernel(64, 240, 1), aligned_matrix(random, Type::f16, 56, 16, Form::rows),
               aligned_matrix(random, Type::f16, 16, 470, Form::columns).view(),
               aligned_matrix(random, Type::f32, 56, 470, Form::columns),
               {.schedule = whole, .threads = 1});
  require_product(random, Type::e4m3, Type::e4m3, {20, 24, 16}, Form::rows, Form::columns, {});
  run(hopper_kernel(64, 128, 1, Reader::light), {60, 256, 80}, Type::f32, {.bias = bias.view()});
  run(hopper_kernel(64, 64, 2, Reader::light), {60, 77, 300}, Type::f16, {});
}

}  // namespace
}  // namespace tilemul::test
