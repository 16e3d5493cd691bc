// The CUDA back end against cuBLASLt, and its Stream-K against its own data-parallel schedule.
//
//     cuda_race [SAMPLES]    SAMPLES shapes are drawn from the Stream-K paper's range; 1000 by
//     default
#include <cmath>
#include <cstdio>
#include <utility>

#include "cuda/cases.hpp"
#include "cuda/cublas.hpp"

namespace bench {
namespace {

using tilemul::Type;

constexpr tilemul::Device gpu = tilemul::Device::cuda();

/// The `sampled_rows` of a product, from the CPU.
std::vector<double> sampled_product(const tilemul::ConstView& a, const tilemul::Packed& b) {
  const std::vector<double> rows = sampled_rows(a);
  std::vector<double> values(sampled * b.shape()[1]);
  tilemul::matmul(tilemul::view(rows, {sampled, a.shape()[1]}), b.to(tilemul::Device::cpu()),
                  tilemul::view(values, {sampled, b.shape()[1]}));
  return values;
}

class Race {
 public:
  Race() { require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

  void group(const std::string& title, const std::vector<Case>& cases, bool against_own = false) {
    std::printf(
        "\n## %s\n\n| Case | µs | TFLOP/s | Ratio | Plan |\n| --- | --- | --- | --- | --- |\n",
        title.c_str());
    double logarithms = 0;
    double worst = HUGE_VAL;
    int count = 0;
    for (const Case& shape : cases) {
      const double ratio = run(shape, against_own);
      if (std::isnan(ratio)) continue;
      logarithms += std::log(ratio);
      worst = std::min(worst, ratio);
      ++count;
    }
    if (count > 0) {
      std::printf("\n%s: geometric mean %.2f over %d cases, worst %.2f.\n", title.c_str(),
                  std::exp(logarithms / count), count, worst);
    }
    static_cast<void>(std::fflush(stdout));
  }

  bool all_agree = true;

 private:
  /// Prints a row, and returns our speed over cuBLASLt's or, with `against_own`, over our
  /// data-parallel one. It is zero if the results differ, and NaN if there is no peer.
  double run(const Case& shape, bool against_own) {
    const Tensors tensors(shape);
    const tilemul::ConstView& a = tensors.a;
    const tilemul::View& c = tensors.c;
    const std::vector<tilemul::Packed>& packed = tensors.packed;

    tilemul::Options options{.precision = shape.precision, .device = gpu, .stream = stream_};
    if (against_own) options.schedule = tilemul::Schedule::stream_k;
    const tilemul::Plan plan(a, tensors.our_b(), c, options);
    tensors.spoil(stream_);
    const Replay ours(stream_, shape.calls(), [&](int call) {
      plan.run({a.data(), tensors.our_b_for(call), c.data()}, workspace());
    });
    const std::vector<double> our_rows = sampled_rows(c);
    tensors.spoil(stream_);

    options.schedule = tilemul::Schedule::data_parallel;
    const tilemul::Plan plain(a, tensors.b, c, options);
    const PeerProduct peer =
        against_own ? [&](const void* left, const void* right,
                          void* result) { plain.run({left, right, result}, workspace()); }
                    : plan_cublas(a, tensors.b, c, shape.precision, stream_);
    if (!peer) return std::nan("");
    const Replay theirs(stream_, shape.calls(),
                        [&](int call) { peer(a.data(), tensors.b_for(call), c.data()); });
    const bool agrees =
        tensors.agree(our_rows, packed.empty() ? sampled_rows(c) : sampled_product(a, packed[0]));

    std::vector<std::pair<double, double>> rounds(11);
    for (auto& [ratio, seconds] : rounds) {
      seconds = ours.seconds();
      ratio = theirs.seconds() / seconds;
    }
    std::ranges::sort(rounds);
    const auto [ratio, seconds] = rounds[rounds.size() / 2];
    std::printf("| %s | %.1f | %.1f | %.2f%s | %s |\n", shape.name().c_str(), seconds * 1e6,
                shape.flops() / seconds / 1e12, ratio, agrees ? "" : " WRONG",
                plan.summary().c_str());
    all_agree = all_agree && agrees;
    return agrees ? ratio : 0;
  }

  cudaStream_t stream_ = nullptr;
};

std::vector<Case> square_cases() {
  std::vector<Case> cases;
  for (const Index side : {1024, 4096, 8192}) {
    cases.push_back({Type::bf16, side, side, side, false});
    for (const Type type : {Type::bf16, Type::f16, Type::e4m3, Type::i8})
      cases.push_back({type, side, side, side});
    cases.push_back({Type::f32, side, side, side, true, tilemul::Precision::tf32});
  }
  for (const Type type : {Type::f32, Type::f64}) cases.push_back({type, 4096, 4096, 4096, false});
  return cases;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::string card = tilemul::devices(bench::gpu.kind).at(0).description;
  std::printf(
      "# tilemul on %s\n\nRatios are our speed over that of cuBLASLt %s, unless a title says "
      "otherwise.\n",
      card.c_str(), bench::cublas_version().c_str());
  bench::Race race;
  race.group("Decode", bench::decode_cases(nullptr));
  race.group("Decode with int4 weights, against cuBLASLt's bf16", bench::decode_cases("int4"));
  race.group("Deep", bench::deep_cases());
  race.group("Stream-K against our own data-parallel", bench::deep_cases(), true);
  race.group("The Stream-K paper's range",
             bench::sampled_cases(argc > 1 ? std::stoi(argv[1]) : 1000, 2023));
  race.group("Square", bench::square_cases());
  return race.all_agree ? 0 : 1;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 2;
}
