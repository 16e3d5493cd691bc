// Streams, graphs, packed operands on the device, the C interface, and what is refused.
#include <thread>

#include "cuda/device.hpp"
#include "tilemul/tilemul.h"

namespace tilemul::test {
namespace {

class OwnStream {
 public:
  OwnStream() { TILEMUL_REQUIRE_CUDA(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { cudaStreamDestroy(handle); }

  cudaStream_t handle = nullptr;
};

/// A deep product of constants on the device, which needs a workspace.
struct DeepProduct {
  static constexpr Index depth = 1024;

  explicit DeepProduct(double value)
      : host_a(Tensor(Type::f16, {16, depth}).fill(value)), sum(value * value * depth) {}

  [[nodiscard]] static Options options(cudaStream_t stream) {
    return {.schedule = Schedule::stream_k, .threads = 4, .device = gpu, .stream = stream};
  }
  void queue(cudaStream_t stream, double beta = 0) const {
    Options with_beta = options(stream);
    with_beta.beta = beta;
    matmul(a.view(), a.view().transposed(), c.view(), with_beta);
  }
  void require_sums(double times) const {
    c.copy_back();
    for (const double value : host_c.values()) TILEMUL_REQUIRE(value == times * sum, text(value));
  }

  Tensor host_a;
  double sum;
  Tensor host_c = Tensor(Type::f32, {16, 16}).fill(0);
  Mirror a{host_a.view()};
  Mirror c{host_c.view()};
};

/// Captures `work`, checks that the graph holds only kernels and memsets, and launches it twice: on
/// `other` if there is one, with `meanwhile` after each launch.
void capture_and_replay(
    cudaStream_t stream, const std::function<void()>& work, cudaStream_t other = nullptr,
    const std::function<void()>& meanwhile = [] {}) {
  TILEMUL_REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  const std::string refusal = refusal_of(work);
  cudaGraph_t graph = nullptr;
  TILEMUL_REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
  const std::shared_ptr<void> owner(nullptr, [graph](void*) { cudaGraphDestroy(graph); });
  if (!refusal.empty()) throw Error(refusal);
  std::size_t count = 0;
  TILEMUL_REQUIRE_CUDA(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  TILEMUL_REQUIRE_CUDA(cudaGraphGetNodes(graph, nodes.data(), &count));
  for (auto* const node : nodes) {
    cudaGraphNodeType type{};
    TILEMUL_REQUIRE_CUDA(cudaGraphNodeGetType(node, &type));
    TILEMUL_REQUIRE(type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemset, "");
  }
  cudaGraphExec_t executable = nullptr;
  TILEMUL_REQUIRE_CUDA(cudaGraphInstantiate(&executable, graph, 0));
  TILEMUL_REQUIRE_CUDA(cudaDeviceSynchronize());
  for (int launch = 0; launch < 2; ++launch) {
    TILEMUL_REQUIRE_CUDA(cudaGraphLaunch(executable, other != nullptr ? other : stream));
    meanwhile();
  }
  TILEMUL_REQUIRE_CUDA(cudaDeviceSynchronize());
  TILEMUL_REQUIRE_CUDA(cudaGraphExecDestroy(executable));
}

TILEMUL_CASE(interface_gives_each_stream_its_own_workspace) {
  const std::array<OwnStream, 2> streams;
  const std::array products{DeepProduct(1), DeepProduct(2)};
  for (int round = 0; round < 100; ++round) {
    for (std::size_t index = 0; index < 2; ++index) products[index].queue(streams[index].handle, 1);
  }
  for (const DeepProduct& product : products) product.require_sums(100);
}

TILEMUL_CASE(interface_serves_many_threads_and_short_lived_streams) {
  const OwnStream shared;
  std::deque<DeepProduct> products;
  for (int value = 1; value <= 4; ++value) products.emplace_back(value);
  {
    std::deque<std::jthread> threads;
    for (const DeepProduct& product : products) {
      threads.emplace_back([&] {
        for (int round = 0; round < 10; ++round) product.queue(shared.handle, 1);
      });
    }
  }
  for (const DeepProduct& product : products) product.require_sums(10);
  for (const OwnStream& stream : std::array<OwnStream, 40>()) {
    products[0].queue(stream.handle, 1);
    synchronize(gpu, stream.handle);
  }
  products[0].require_sums(50);
}

TILEMUL_CASE(interface_is_captured_without_allocating) {
  const OwnStream stream;
  const DeepProduct product(1);
  const Plan plan(product.a.view(), product.a.view().transposed(), product.c.view(),
                  DeepProduct::options(nullptr));
  const auto workspace = device_memory(static_cast<Index>(plan.workspace_bytes()));
  capture_and_replay(stream.handle, [&] {
    plan.run({.a = product.a.data(),
              .b = product.a.data(),
              .c = product.c.data(),
              .stream = stream.handle},
             {workspace.get(), plan.workspace_bytes()});
  });
  product.require_sums(1);

  product.queue(stream.handle);
  capture_and_replay(stream.handle, [&] { product.queue(stream.handle, 1); });
  product.require_sums(3);

  // No stream keeps a block as large as this one's staged copy.
  const ConstView repeated(product.a.data(), Type::f16, {16, Index{1} << 24}, {0, 0});
  TILEMUL_REQUIRE_REFUSAL(capture_and_replay(stream.handle,
                                             [&] {
                                               matmul(repeated, repeated.transposed(),
                                                      product.c.view(),
                                                      DeepProduct::options(stream.handle));
                                             }),
                          "while a graph is captured");
  TILEMUL_REQUIRE_REFUSAL(
      capture_and_replay(stream.handle,
                         [&] {
                           matmul(product.host_a.view(), product.a.view().transposed(),
                                  product.c.view(), DeepProduct::options(stream.handle));
                         }),
      "a is in the host's memory");
}

TILEMUL_CASE(interface_keeps_a_graphs_workspace_from_other_products) {
  const std::array<OwnStream, 2> streams;
  const DeepProduct captured(1);
  const DeepProduct eager(2);
  // The two streams' kernels interleave in one of these ways or another.
  for (int lag = 0; lag < 4; ++lag) {
    captured.queue(streams[0].handle);
    capture_and_replay(
        streams[0].handle,
        [&] {
          for (int product = 0; product < 4; ++product) captured.queue(streams[0].handle, 1);
        },
        streams[1].handle,
        [&] {
          for (int product = 0; product <= lag; ++product)
            eager.queue(streams[0].handle, product == 0 ? 0 : 1);
        });
    captured.require_sums(9);
    eager.require_sums(lag + 1);
  }
}

TILEMUL_CASE(interface_keeps_packed_weights_on_the_device) {
  Random random(1);
  const Tensor a = Tensor(Type::f16, {3, 96}).randomize(random);
  const Packed host = pack(quantize(Tensor(Type::f32, {96, 40}).randomize(random).view(), "u4"));
  const Packed there = host.to(gpu);
  TILEMUL_REQUIRE(there.device() == Device::cuda(0) && there.to(gpu).data() == there.data(), "");
  const Tensor first(Type::f32, {3, 40});
  const Tensor second = first.clone();
  matmul(a.view(), host, first, {.device = gpu});
  matmul(host.transposed().to(gpu), a.view().transposed(), second.view().transposed(),
         {.device = gpu});
  TILEMUL_REQUIRE_EMPTY(second.difference_from(first));
  TILEMUL_REQUIRE(check(first.view(), a.view(), host, {.device = gpu}).passed(), "");

  const auto bytes_of = [](const Packed& packed) {
    std::vector<std::byte> bytes;
    packed.write([&](std::span<const std::byte> part) {
      bytes.insert(bytes.end(), part.begin(), part.end());
    });
    return bytes;
  };
  TILEMUL_REQUIRE(bytes_of(there.transposed()) == bytes_of(host.transposed()), "");
  TILEMUL_REQUIRE_REFUSAL(matmul(a.view(), there, first), "b is packed in a GPU's memory");
  TILEMUL_REQUIRE_REFUSAL(pack(there), "b is packed in a GPU's memory");
  TILEMUL_REQUIRE_REFUSAL(convert(there, Tensor(Type::f32, {96, 40})), "packed in a GPU's memory");
}

TILEMUL_CASE(interface_in_c) {
  const DeepProduct product(2);
  const OwnStream stream;
  const tilemul_tensor a = tilemul_matrix(product.a.data(), TILEMUL_F16, 16, DeepProduct::depth);
  const tilemul_tensor c = tilemul_matrix(product.c.data(), TILEMUL_F32, 16, 16);
  tilemul_tensor host_b = tilemul_transposed(a);
  host_b.data = product.host_a.view().data();
  tilemul_packed* host = nullptr;
  tilemul_packed* there = nullptr;
  tilemul_plan* plan = nullptr;
  tilemul_options options = tilemul_default_options();
  options.beta = 1;
  options.device = "cuda:0";
  options.stream = stream.handle;
  const auto require_ok = [](tilemul_status status) {
    TILEMUL_REQUIRE(status == TILEMUL_OK, tilemul_last_error());
  };
  require_ok(tilemul_pack(&host_b, nullptr, &host));
  require_ok(tilemul_packed_to(host, "cuda", nullptr, &there));
  const tilemul_tensor b = tilemul_packed_tensor(there);
  require_ok(tilemul_matmul(&a, &b, &c, &options));
  require_ok(tilemul_plan_create(&a, &b, &c, &options, &plan));
  tilemul_run run{};
  run.size = sizeof run;
  run.a = a.data;
  run.b = tilemul_packed_data(there);
  run.c = product.c.data();
  require_ok(tilemul_plan_run(plan, &run));
  require_ok(tilemul_synchronize("cuda", stream.handle));
  product.require_sums(2);
  tilemul_plan_destroy(plan);
  tilemul_packed_destroy(there);
  tilemul_packed_destroy(host);
}

TILEMUL_CASE(interface_names_what_it_refuses) {
  const DeepProduct product(1);
  const View a = product.a.view();
  const View c = product.c.view();
  TILEMUL_REQUIRE_REFUSAL(
      matmul(a, a.transposed(), c, {.determinism = Determinism::portable, .device = gpu}),
      "portable");
  TILEMUL_REQUIRE_REFUSAL(matmul(a, a.transposed(), c, {.device = Device::cuda(99)}),
                          "cuda:99 is not available");
  TILEMUL_REQUIRE_REFUSAL(matmul(c, c, c, {.device = gpu}), "c shares memory with a");
  TILEMUL_REQUIRE_REFUSAL(matmul(a, a, c, {.device = gpu}), "1024 columns but b has 16 rows");
  TILEMUL_REQUIRE_REFUSAL(explain(a, a.transposed(), c, {.device = gpu}), "only for the cpu");
  const Tensor codes = Tensor(Type::i8, {16, 16}).fill(1);
  const Tensor zero_points = Tensor(Type::i32, {16, 1}).fill(300);
  TILEMUL_REQUIRE_REFUSAL(matmul(Quantized(codes.view(), {.zero_point = zero_points.view()}),
                                 codes.view(), c, {.device = gpu}),
                          "300");
  const Plan plan(a, a.transposed(), c, DeepProduct::options(nullptr));
  std::vector<std::byte> on_host(plan.workspace_bytes());
  TILEMUL_REQUIRE_REFUSAL(plan.run({a.data(), a.data(), c.data()}, on_host),
                          "workspace is not in the memory of cuda:0");
  if (devices(Device::Kind::cuda).size() > 1) {
    TILEMUL_REQUIRE_REFUSAL(matmul(a, a.transposed(), c, {.device = Device::cuda(1)}),
                            "a is on cuda:0");
  }
  product.require_sums(0);
}

}  // namespace
}  // namespace tilemul::test
