// The CUDA back end against cuBLASLt, and its Stream-K against its own data-parallel schedule.
//
//     cuda_race [SAMPLES]    SAMPLES shapes are drawn from the Stream-K paper's range; 200 by
//     default
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <vector>

#include "cuda/cublas.hpp"
#include "cuda/device.hpp"

namespace {

using tilemul::Type;
using Index = std::int64_t;

constexpr tilemul::Device gpu = tilemul::Device::cuda();
/// Room for 8192 x 8192 in f64, and for enough copies of smaller weights to defeat L2.
constexpr Index pool_bytes = Index{512} << 20;

struct Case {
  Type type;
  Index m;
  Index n;
  Index k;
  /// B is stored [N, K].
  bool turned = true;
  tilemul::Precision precision = tilemul::Precision::full;
  /// Each call takes another copy of B.
  bool is_cold = false;
  /// For tilemul only, B is quantized to this and packed.
  const char* weights = nullptr;
};

/// Random values of one type, which serve as A and as B.
const std::byte* pool_of(Type type) {
  static auto& pools = *new std::map<Type, std::shared_ptr<std::byte>>();
  std::shared_ptr<std::byte>& pool = pools[type];
  if (pool != nullptr) return pool.get();
  // A prime length, so that no two rows are alike.
  std::vector<float> values(1'000'003);
  std::mt19937 random(1);
  std::ranges::generate(values, [&] {
    return std::normal_distribution<float>(0, is_integer(type) ? 40 : 1)(random);
  });
  std::vector<std::byte> block(tilemul::storage_bytes(type, {values.size()}));
  tilemul::convert(tilemul::view(values, {values.size()}),
                   tilemul::View(block.data(), type, {values.size()}));
  pool = bench::device_memory(2 * pool_bytes);
  for (Index at = 0; at < 2 * pool_bytes; at += std::ssize(block)) {
    bench::require(cudaMemcpy(pool.get() + at, block.data(),
                              std::min(std::ssize(block), (2 * pool_bytes) - at),
                              cudaMemcpyDefault));
  }
  bench::require(cudaDeviceSynchronize());
  return pool.get();
}

constexpr Index sampled = 5;

/// Some rows of a matrix on the device, from the first to the last.
std::vector<double> sampled_rows(const tilemul::ConstView& matrix) {
  const Index columns = matrix.shape()[1];
  const Index row_bytes = matrix.byte_strides()[0];
  std::vector<std::byte> rows(sampled * row_bytes);
  for (Index sample = 0; sample < sampled; ++sample) {
    const Index row = sample * (matrix.shape()[0] - 1) / (sampled - 1);
    bench::require(cudaMemcpy(&rows[sample * row_bytes],
                              static_cast<const std::byte*>(matrix.data()) + (row * row_bytes),
                              row_bytes, cudaMemcpyDefault));
  }
  std::vector<double> values(sampled * columns);
  tilemul::convert(tilemul::ConstView(rows.data(), matrix.type(), {values.size()}),
                   tilemul::view(values, {values.size()}));
  return values;
}

/// Those rows of a product, from the CPU.
std::vector<double> sampled_product(const tilemul::ConstView& a, const tilemul::Packed& b) {
  const std::vector<double> rows = sampled_rows(a);
  std::vector<double> values(sampled * b.shape()[1]);
  tilemul::matmul(tilemul::view(rows, {sampled, a.shape()[1]}), b.to(tilemul::Device::cpu()),
                  tilemul::view(values, {sampled, b.shape()[1]}));
  return values;
}

class Race {
 public:
  Race() { bench::require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

  /// Prints a row, and returns our speed over cuBLASLt's or, with `against_own`, over our
  /// data-parallel one. It is zero if the results differ, and NaN if there is no peer.
  double run(const Case& shape, bool against_own) {
    const std::byte* const pool = pool_of(shape.type);
    const tilemul::ConstView a(pool, shape.type, {shape.m, shape.k});
    const tilemul::ConstView b =
        shape.turned ? tilemul::ConstView(pool, shape.type, {shape.n, shape.k}).transposed()
                     : tilemul::ConstView(pool, shape.type, {shape.k, shape.n});
    const Type c_type =
        shape.type == Type::e4m3 ? Type::bf16 : tilemul::result_type(shape.type, shape.type);
    const tilemul::View c(output_.get(), c_type, {shape.m, shape.n});
    const auto b_bytes = static_cast<Index>(tilemul::storage_bytes(shape.type, b.shape()));
    const double flops = 2.0 * static_cast<double>(shape.m * shape.n * shape.k);
    const int calls = shape.is_cold ? 32 : static_cast<int>(std::clamp(2e11 / flops, 2.0, 32.0));
    const Index copies = shape.is_cold ? std::max<Index>(pool_bytes / b_bytes, 1) : 1;
    const auto b_for = [&](int call) { return pool + pool_bytes + (call % copies * b_bytes); };
    const std::vector<tilemul::Packed> packed = packed_copies(shape);

    tilemul::Options options{.precision = shape.precision, .device = gpu, .stream = stream_};
    if (against_own) options.schedule = tilemul::Schedule::stream_k;
    const tilemul::Plan plan(a, packed.empty() ? b : packed[0], c, options);
    spoil(c);
    const bench::Replay ours(stream_, calls, [&](int call) {
      plan.run(
          {pool, packed.empty() ? b_for(call) : packed[call % packed.size()].data(), c.data()});
    });
    const std::vector<double> our_rows = sampled_rows(c);
    spoil(c);

    options.schedule = tilemul::Schedule::data_parallel;
    const tilemul::Plan plain(a, b, c, options);
    const bench::PeerProduct peer = against_own
                                        ? [&](const void* left, const void* right,
                                              void* result) { plain.run({left, right, result}); }
                                        : bench::plan_cublas(a, b, c, shape.precision, stream_);
    if (!peer) return std::nan("");
    const bench::Replay theirs(stream_, calls,
                               [&](int call) { peer(pool, b_for(call), c.data()); });
    const std::vector<double> expected =
        packed.empty() ? sampled_rows(c) : sampled_product(a, packed[0]);
    // The elements' usual size is the root of K.
    const bool agrees = std::ranges::equal(our_rows, expected, [&](double x, double y) {
      const double size = std::fabs(y) + std::sqrt(static_cast<double>(shape.k));
      return std::fabs(x - y) <= (is_integer(shape.type) ? 0 : 0.02 * size);
    });

    std::vector<std::pair<double, double>> rounds(7);
    for (auto& [ratio, seconds] : rounds) {
      seconds = ours.seconds();
      ratio = theirs.seconds() / seconds;
    }
    std::ranges::sort(rounds);
    const auto [ratio, seconds] = rounds[rounds.size() / 2];
    const std::string type =
        shape.precision == tilemul::Precision::tf32 ? "tf32" : std::string(name_of(shape.type));
    std::printf("| %s %s %ldx%ldx%ld %s | %.1f | %.1f | %.2f%s | %s |\n", type.c_str(),
                packed.empty() ? "" : shape.weights, shape.m, shape.n, shape.k,
                shape.turned ? "nt" : "nn", seconds * 1e6, flops / seconds / 1e12, ratio,
                agrees ? "" : " WRONG", plan.summary().c_str());
    all_agree = all_agree && agrees;
    return agrees ? ratio : 0;
  }

  void group(const char* title, const std::vector<Case>& cases, double target,
             bool against_own = false) {
    std::printf(
        "\n## %s\n\n| Case | µs | TFLOP/s | Ratio | Plan |\n| --- | --- | --- | --- | --- |\n",
        title);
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
    const double mean = std::exp(logarithms / count);
    std::printf("\n%s: geometric mean %.2f over %d cases, worst %.2f; the target of %.2f is %s.\n",
                title, mean, count, worst, target, mean >= target ? "met" : "**missed**");
    static_cast<void>(std::fflush(stdout));
  }

  bool all_agree = true;

 private:
  void spoil(const tilemul::View& c) const {
    bench::require(
        cudaMemsetAsync(c.data(), 0xFF, tilemul::storage_bytes(c.type(), c.shape()), stream_));
  }

  static std::vector<tilemul::Packed> packed_copies(const Case& shape) {
    if (shape.weights == nullptr) return {};
    std::vector<float> column(shape.k + shape.n);
    std::mt19937 random(2);
    std::ranges::generate(column, [&] { return std::normal_distribution<float>()(random); });
    const tilemul::Packed host =
        pack(quantize(tilemul::view(column.data(), {shape.k, shape.n}, {1, 1}), shape.weights));
    std::vector<tilemul::Packed> copies;
    while (copies.size() < 32 && std::cmp_less(copies.size() * host.size_bytes(), pool_bytes))
      copies.push_back(host.to(gpu));
    return copies;
  }

  cudaStream_t stream_ = nullptr;
  std::shared_ptr<std::byte> output_ = bench::device_memory(pool_bytes);
};

std::vector<Case> square_cases() {
  std::vector<Case> cases;
  for (const Index side : {1024, 4096, 8192}) {
    cases.push_back({Type::bf16, side, side, side, false});
    for (const Type type : {Type::bf16, Type::f16, Type::i8})
      cases.push_back({type, side, side, side});
    cases.push_back({Type::f32, side, side, side, true, tilemul::Precision::tf32});
  }
  for (const Type type : {Type::f32, Type::f64}) cases.push_back({type, 4096, 4096, 4096, false});
  return cases;
}

std::vector<Case> decode_cases(const char* weights) {
  std::vector<Case> cases;
  for (const Index m : {1, 8, 16}) {
    for (const auto& [n, k] : {std::pair<Index, Index>{4096, 4096}, {14'336, 4096}, {4096, 14'336}})
      cases.push_back({Type::bf16, m, n, k, true, tilemul::Precision::full, true, weights});
  }
  return cases;
}

/// M, N and K are each log-uniform from 128 to 8192, as in the paper, and here multiples of 8.
std::vector<Case> sampled_cases(int count) {
  std::mt19937 random(2023);
  const auto size = [&] {
    return 8 * static_cast<Index>(std::exp2(std::uniform_real_distribution(4.0, 10.0)(random)));
  };
  std::vector<Case> cases;
  while (std::ssize(cases) < count) cases.push_back({Type::f16, size(), size(), size(), false});
  return cases;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string card = tilemul::devices(gpu.kind).at(0).description;
  const tilemul::ConstView large(nullptr, Type::bf16, {4096, 4096});
  const tilemul::Plan probe(large, large, {nullptr, Type::bf16, {4096, 4096}}, {.device = gpu});
  const bool uses_hopper = probe.summary().find("hopper") != std::string::npos;
  const double target = uses_hopper || card.find("sm_8") != std::string::npos ? 0.9 : 0.6;
  std::printf(
      "# tilemul on %s\n\nRatios are our speed over that of cuBLASLt %s, unless a title says "
      "otherwise.\n",
      card.c_str(), bench::cublas_version().c_str());
  const std::vector<Case> deep{{Type::bf16, 16, 16, 262'144},
                               {Type::bf16, 64, 64, 65'536, false},
                               {Type::bf16, 128, 128, 32'768},
                               {Type::f16, 256, 512, 16'384, false},
                               {Type::f16, 384, 384, 8192}};
  Race race;
  for (const Index side : {4096, 8192}) {
    for (const Type type : {Type::bf16, Type::e4m3}) {
      const std::string title = std::string(name_of(type)) + " at " + std::to_string(side) + "³";
      if (uses_hopper) race.group(title.c_str(), {{type, side, side, side}}, 1.0);
    }
  }
  race.group("Square", square_cases(), target);
  race.group("Decode", decode_cases(nullptr), target);
  race.group("Decode with int4 weights, against cuBLASLt's bf16", decode_cases("int4"), 2.5);
  race.group("Deep", deep, target);
  race.group("Stream-K against our own data-parallel", deep, 1.5, true);
  race.group("The Stream-K paper's range", sampled_cases(argc > 1 ? std::stoi(argv[1]) : 200),
             uses_hopper ? 1.13 : target);
  return race.all_agree ? 0 : 1;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 2;
}
