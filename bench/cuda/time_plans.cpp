// Times every kernel and split that the planner ranks, on a grid of products, for `cuda_fit`. It
// also checks each one's result. It is linked with the back end, to reach below the planner.
//
//     cuda_time_plans [SAMPLES] > timings.txt    SAMPLES of the products are random; 300 by default
#include <map>

#include "cuda/cases.hpp"
#include "cuda/cublas.hpp"
#include "cuda/launch.hpp"
#include "cuda/timings.hpp"

namespace bench {
namespace {

namespace cuda = tilemul::cuda;
using tilemul::Type;

double nanoseconds_of(const Replay& replay) {
  std::array times{replay.seconds(), replay.seconds(), replay.seconds()};
  std::ranges::sort(times);
  return times[1] * 1e9;
}

Timing timing_of(const cuda::Gpu& gpu, const cuda::Recipe& recipe) {
  return {0, 0, 0, gpu, *recipe.kernel, recipe.load, recipe.split, recipe.chunk_depth};
}

/// Of each reader's, the most promising and a sample of the rest. The hopeless would take longest.
std::vector<cuda::Recipe> recipes_for(const tilemul::Problem& problem,
                                      const tilemul::DeviceRequest& request, const cuda::Gpu& gpu) {
  constexpr int promising = 50;
  constexpr int sampled_one_in = 8;
  const std::vector<cuda::Recipe> all = cuda::all_recipes(problem, request, gpu);
  std::multimap<double, const cuda::Recipe*> by_estimate;
  for (const cuda::Recipe& recipe : all)
    by_estimate.emplace(timing_of(gpu, recipe).estimate(rates_for(recipe.kernel->reader)), &recipe);
  std::vector<cuda::Recipe> chosen;
  std::map<cuda::Reader, double> least;
  std::map<cuda::Reader, int> seen;
  for (const auto& [estimate, recipe] : by_estimate) {
    const cuda::Reader reader = recipe->kernel->reader;
    const double own_best = least.try_emplace(reader, estimate).first->second;
    if (estimate > std::min(1.6 * own_best, 3 * by_estimate.begin()->first)) continue;
    if (const int place = seen[reader]++; place < promising || place % sampled_one_in == 0)
      chosen.push_back(*recipe);
  }
  return chosen;
}

tilemul::BoundTensors bound(const tilemul::Problem& problem, const Tensors& tensors, int call) {
  const tilemul::Tensors given{tensors.a.data(), tensors.our_b_for(call), tensors.c.data()};
  const tilemul::Pointers data = problem.pointers(given);
  tilemul::BoundTensors resolved{{data.a, data.b, data.c, data.bias, {}}, std::nullopt};
  for (std::size_t index = 0; index < problem.attribute_tensors().size(); ++index)
    resolved.attribute_tensors[index] = problem.attribute_tensors()[index].base(given);
  return resolved;
}

class Survey {
 public:
  Survey() { require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

  void run(const Case& shape) {
    const Tensors tensors(shape);
    const tilemul::ConstView& a = tensors.a;
    const tilemul::View& c = tensors.c;
    const int calls = shape.is_cold ? 16 : std::max(shape.calls() / 2, 2);
    double peer_time = 0;
    std::vector<double> expected;
    if (const PeerProduct peer = plan_cublas(a, tensors.b, c, shape.precision, stream_);
        peer && shape.weights == nullptr) {
      peer_time = nanoseconds_of(
          {stream_, calls, [&](int call) { peer(a.data(), tensors.b_for(call), c.data()); }});
      peer(a.data(), tensors.b_for(0), c.data());
      require(cudaStreamSynchronize(stream_));
      expected = sampled_rows(c);
    }
    const tilemul::Problem problem =
        describe(a, tensors.our_b(), c, {.precision = shape.precision});
    const auto time_of = [&](const cuda::Recipe& recipe) {
      tensors.spoil(stream_);
      const Replay replay(stream_, calls, [&](int call) {
        launch(problem, request_, gpu_, recipe, bound(problem, tensors, call), workspace().data(),
               stream_);
      });
      const std::vector<double> rows = sampled_rows(c);
      if (expected.empty()) expected = rows;
      if (!tensors.agree(rows, expected)) {
        std::cerr << "WRONG: " << shape.name() << ", " << recipe.summary() << '\n';
        all_agree = false;
      }
      return nanoseconds_of(replay);
    };
    for (const cuda::Recipe& recipe : recipes_for(problem, request_, gpu_)) {
      Timing timing = timing_of(gpu_, recipe);
      timing.product = products_;
      timing.nanoseconds = time_of(recipe);
      timing.peer_nanoseconds = peer_time;
      std::cout << timing;
    }
    std::cout.flush();
    ++products_;
  }

  bool all_agree = true;

 private:
  const cuda::Gpu& gpu_ = cuda::gpu_at(0);
  tilemul::DeviceRequest request_{0, 0, tilemul::Schedule::automatic,
                                  tilemul::Determinism::repeatable, std::nullopt};
  cudaStream_t stream_ = nullptr;
  int products_ = 0;
};

std::vector<Case> grid(int samples) {
  std::vector<Case> cases = deep_cases();
  for (const Index side : {1024, 4096}) {
    for (const Type type : {Type::bf16, Type::e4m3}) cases.push_back({type, side, side, side});
  }
  for (const Case& shape : decode_cases("int4")) {
    cases.push_back(shape);
    if (shape.m != 8) continue;
    for (const Index m : {48, 256}) cases.emplace_back(shape).m = m;
    cases.emplace_back(shape).weights = nullptr;
  }
  // Another seed than the race's. Three in eight get another type or layout.
  for (int number = 0; Case shape : sampled_cases(samples, 7)) {
    if (const int kind = number++ % 8; kind < 3) {
      shape = {std::array{Type::bf16, Type::e4m3, Type::i8}[kind], shape.m,
               tilemul::round_up(shape.n, 16), tilemul::round_up(shape.k, 16)};
    }
    cases.push_back(shape);
  }
  return cases;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::Survey survey;
  for (const bench::Case& shape : bench::grid(argc > 1 ? std::stoi(argv[1]) : 300))
    survey.run(shape);
  return survey.all_agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
