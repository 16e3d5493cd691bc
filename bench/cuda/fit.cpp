// Fits the cost model's rates to the output of `cuda_time_plans`, and prints them as the rows of
// the table in src/cuda/cost.cpp. It needs no GPU.
//
//     cuda_fit < timings.txt
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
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

/// A small price for leaving the start, so that a rate which few timings tell stays near it.
double drift(const Numbers& from, const Numbers& to) {
  double sum = 0;
  for (std::size_t index = 0; index < from.size(); ++index)
    sum += from[index] == 0 ? 0 : std::pow(std::log(to[index] / from[index]), 2);
  return 1e-4 * sum;
}

/// Tries each rate higher and lower, in ever smaller steps.
Rates minimised(const Rates& start, double step,
                const std::function<double(const Rates&)>& error_of) {
  const auto first = std::bit_cast<Numbers>(start);
  Numbers best = first;
  double least = error_of(start);
  while (step > 1.005) {
    const double before = least;
    for (std::size_t index = 0; index < 2 * best.size(); ++index) {
      Numbers tried = best;
      tried[index / 2] *= index % 2 == 0 ? step : 1 / step;
      const double now = error_of(std::bit_cast<Rates>(tried)) + drift(first, tried);
      if (now >= least * (1 - 1e-3)) continue;
      least = now;
      best = tried;
    }
    if (least == before) step = std::sqrt(step);
  }
  return std::bit_cast<Rates>(best);
}

/// The mean logarithm of the chosen plan's time over the best one's. Plans whose estimates are
/// within a few percent share the choice, so that a small change of a rate shows.
double regret(const std::vector<Product>& products, const Table& table) {
  double sum = 0;
  for (const Product& product : products) {
    double times = 0;
    double chances = 0;
    for (const Timing& timing : product) {
      const double chance = std::pow(
          product.front().nanoseconds / timing.estimate(table.at(timing.kernel.reader)), 50);
      times += chance * timing.nanoseconds;
      chances += chance;
    }
    sum += std::log(times / chances / product.front().nanoseconds);
  }
  return sum / static_cast<double>(products.size());
}

/// The rates first follow the times. Then they give up a little of that to choose better.
Table fitted(const std::vector<Product>& products, Table table) {
  for (auto& [reader, rates] : table) {
    const auto timings = timings_of(products, reader);
    rates = minimised(rates, 1.5, [&](const Rates& tried) { return misfit(timings, tried); });
  }
  for (auto& [reader, rates] : table) {
    const auto timings = timings_of(products, reader);
    rates = minimised(rates, 1.2, [&, own = reader](const Rates& tried) {
      Table changed = table;
      changed[own] = tried;
      return regret(products, changed) + misfit(timings, tried);
    });
  }
  return table;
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
  const bench::Table found = bench::fitted(products, present);
  for (const auto& [reader, rates] : found) {
    const auto timings = bench::timings_of(products, reader);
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
