// Fits the cost model's rates to the output of `cuda_time_plans`, and prints them as the rows of
// the table in src/cuda/cost.cpp. It needs no GPU.
//
//     cuda_fit < timings.txt
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "cuda/timings.hpp"

namespace bench {
namespace {

using tilemul::cuda::Rates;
using tilemul::cuda::Reader;
using Numbers = std::array<double, sizeof(Rates) / sizeof(double)>;
/// The plans of one product, fastest first.
using Product = std::vector<Timing>;
using Table = std::map<Reader, Rates>;

struct WeightedTiming {
  const Timing* timing;
  double weight;
};

/// The plans that might be chosen count most.
std::vector<WeightedTiming> timings_of(const std::vector<Product>& products, Reader reader) {
  std::vector<WeightedTiming> found;
  for (const Product& product : products) {
    double fastest = 0;
    for (const Timing& timing : product) {
      if (timing.kernel.reader != reader) continue;
      if (fastest == 0) fastest = timing.nanoseconds;
      found.push_back({&timing, std::pow(fastest / timing.nanoseconds, 8)});
    }
  }
  return found;
}

/// The squared errors of the times' logarithms.
double misfit(const std::vector<WeightedTiming>& timings, const Rates& rates) {
  double sum = 0;
  double weights = 0;
  for (const auto& [timing, weight] : timings) {
    const double error = std::log(timing->estimate(rates) / timing->nanoseconds);
    sum += weight * error * error;
    weights += weight;
  }
  return sum / weights;
}

/// Tries each rate higher and lower, in ever smaller steps. One that no timing tells stays as it
/// is.
Rates fitted(const std::vector<WeightedTiming>& timings, const Rates& start) {
  auto best = std::bit_cast<Numbers>(start);
  double least = misfit(timings, std::bit_cast<Rates>(best));
  for (double step = 1.5; step > 1.005;) {
    const double before = least;
    for (std::size_t index = 0; index < 2 * best.size(); ++index) {
      Numbers tried = best;
      tried[index / 2] *= index % 2 == 0 ? step : 1 / step;
      const double now = misfit(timings, std::bit_cast<Rates>(tried));
      if (now >= least * (1 - 1e-4)) continue;
      least = now;
      best = tried;
    }
    if (least == before) step = std::sqrt(step);
  }
  return std::bit_cast<Rates>(best);
}

void report_choices(const char* title, const std::vector<Product>& products, const Table& table) {
  double logarithms = 0;
  double worst = 1;
  for (const Product& product : products) {
    const Timing& chosen = *std::ranges::min_element(product, {}, [&](const Timing& timing) {
      return timing.estimate(table.at(timing.kernel.reader));
    });
    const double ratio = chosen.nanoseconds / product.front().nanoseconds;
    logarithms += std::log(ratio);
    worst = std::max(worst, ratio);
  }
  std::printf("With %s, the chosen plan takes %.3f times as long as the best, and at worst %.2f.\n",
              title, std::exp(logarithms / static_cast<double>(products.size())), worst);
}

}  // namespace
}  // namespace bench

int main() try {
  std::map<int, bench::Product> numbered;
  bench::Table present;
  for (bench::Timing timing; std::cin >> timing;) {
    numbered[timing.product].push_back(timing);
    present.emplace(timing.kernel.reader, rates_for(timing.kernel.reader));
  }
  if (numbered.empty()) throw std::runtime_error("no timings came; pass those of cuda_time_plans");
  std::vector<bench::Product> products;
  for (auto& [number, product] : numbered) {
    std::ranges::sort(product, {}, &bench::Timing::nanoseconds);
    products.push_back(product);
  }
  bench::Table found;
  for (const bench::Reader reader : present | std::views::keys) {
    const auto timings = bench::timings_of(products, reader);
    const bench::Rates& rates = found[reader] = bench::fitted(timings, present[reader]);
    std::printf("Row %d, off by %.0f%%: {", static_cast<int>(reader),
                100 * std::sqrt(bench::misfit(timings, rates)));
    for (const char* separator = ""; const double rate : std::bit_cast<bench::Numbers>(rates))
      std::printf("%s%.3g", std::exchange(separator, ", "), rate);
    std::printf("}\n");
  }
  std::printf("Over %zu products:\n", products.size());
  bench::report_choices("the present rates", products, present);
  bench::report_choices("these", products, found);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
