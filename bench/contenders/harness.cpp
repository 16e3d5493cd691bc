// The main of every contender. It answers one line for each line of standard input:
//
//     case TYPE M N K LAYOUT B THREADS  ->  "ready ERROR" or "skip REASON"
//     time SECONDS                      ->  seconds per call
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <random>
#include <span>

#include "contender.hpp"
#include "format/scalar.hpp"
#include "format/traits.hpp"

namespace bench {
namespace {

using tilemul::Type;

constexpr std::size_t cold_bytes = 200'000'000;

std::size_t bytes_of(Type type, int rows, int columns) {
  return static_cast<std::size_t>(tilemul::size_of(type) * rows * columns);
}

Buffer random_matrix(Type type, int rows, int columns, std::mt19937& random) {
  const std::size_t bytes = bytes_of(type, rows, columns);
  // A block of prime length is repeated, because encoding every element would take seconds.
  const std::size_t period = std::min(bytes, bytes_of(type, 1, 100'003));
  const Buffer buffer = allocate(bytes);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (std::size_t at = 0; at < period; at += bytes_of(type, 1, 1)) {
    tilemul::store_element(type, buffer.get() + at, uniform(random));
  }
  for (std::size_t at = period; at < bytes; at += period) {
    std::memcpy(buffer.get() + at, buffer.get(), std::min(period, bytes - at));
  }
  return buffer;
}

Case read_case(std::istream& input) {
  Case problem;
  std::string type;
  std::string layout;
  std::string b_kind;
  input >> type >> problem.m >> problem.n >> problem.k >> layout >> b_kind >> problem.threads;
  problem.type = tilemul::parse_type(type);
  problem.a_transposed = layout.at(0) == 't';
  problem.b_transposed = layout.at(1) == 't';
  problem.constant_b = b_kind != "plain";
  problem.copies = b_kind == "cold" ? (cold_bytes / problem.b_bytes()) + 1 : 1;
  std::mt19937 random(1);
  problem.a = random_matrix(problem.type, problem.m, problem.k, random);
  problem.b = random_matrix(problem.type, problem.k, problem.n, random);
  problem.c = allocate(bytes_of(Type::f64, problem.m, problem.n));
  return problem;
}

/// The worst of some sampled errors, each relative to the sum of its products' magnitudes.
double sampled_error(const Case& problem) {
  const auto at = [](Type type, const Buffer& data, std::int64_t index) {
    return tilemul::load_element(type, data.get() + (index * tilemul::size_of(type)));
  };
  std::mt19937 random(2);
  double worst = 0;
  for (int sample = 0; sample < 16; ++sample) {
    const std::int64_t i = sample == 0 ? problem.m - 1 : std::int64_t(random() % problem.m);
    const std::int64_t j = sample == 0 ? problem.n - 1 : std::int64_t(random() % problem.n);
    long double sum = 0;
    long double magnitude = 0;
    for (std::int64_t k = 0; k < problem.k; ++k) {
      const long double a = at(problem.type, problem.a,
                               problem.a_transposed ? (k * problem.m) + i : (i * problem.k) + k);
      const long double b = at(problem.type, problem.b,
                               problem.b_transposed ? (j * problem.k) + k : (k * problem.n) + j);
      sum += a * b;
      magnitude += std::fabs(a * b);
    }
    const double got =
        at(tilemul::accumulator_of(problem.type, problem.type), problem.c, (i * problem.n) + j);
    const auto error = static_cast<double>(std::fabs(got - sum) / magnitude);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

/// Seconds per call over at least `duration`; `estimate` sizes the batches between clock readings.
double measure(const Runner& run, double duration, double estimate) {
  const auto batch = static_cast<std::int64_t>(duration / 8 / estimate) + 1;
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t calls = batch;; calls += batch) {
    run(batch);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (took.count() >= duration) return took.count() / static_cast<double>(calls);
  }
}

void serve(const std::string& variant) {
  std::cout << version() << '\n' << std::flush;
  Case problem;
  Runner run;
  double estimate = 1;
  for (std::string command; std::cin >> command; std::cout << '\n' << std::flush) {
    if (command == "time") {
      double duration = 0;
      std::cin >> duration;
      // The process has just been resumed: wake its threads and refill its caches.
      if (estimate < duration) measure(run, duration / 4, estimate);
      std::cout << (estimate = measure(run, duration, estimate));
      continue;
    }
    run = nullptr;
    problem = read_case(std::cin);
    try {
      run = prepare(problem, variant);
      run(static_cast<std::int64_t>(problem.copies));
      estimate = measure(run, 0.002, 1);
      std::cout << "ready " << sampled_error(problem);
    } catch (const Unsupported& reason) {
      std::cout << "skip " << reason.what();
    }
  }
}

}  // namespace

std::size_t Case::b_bytes() const { return bytes_of(type, k, n); }

std::vector<Buffer> Case::plain_copies() const {
  std::vector<Buffer> result{b};
  while (result.size() < copies) {
    std::memcpy(result.emplace_back(allocate(b_bytes())).get(), b.get(), b_bytes());
  }
  return result;
}

}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::serve(argc > 1 ? argv[1] : "");
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
