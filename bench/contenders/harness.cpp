// The main of every contender. It answers one line for each line of standard input:
//
//     case TYPE M N K LAYOUT B THREADS BATCH  ->  "ready ERROR" or "skip REASON"
//     time SECONDS                            ->  seconds per call
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <limits>
#include <random>

#include "contender.hpp"
#include "tilemul/convert.hpp"

namespace bench {
namespace {

using tilemul::Type;

constexpr std::size_t cold_bytes = 200'000'000;

/// The library that is being raced must be the only one with threads.
void convert_alone(const tilemul::ConstView& source, const tilemul::View& target) {
  tilemul::convert(source, target, {.executor = &tilemul::serial_executor()});
}

/// Floats are uniform in [-1, 1), and integers over their whole range.
Buffer random_values(Type type, std::size_t bytes, std::mt19937& random) {
  // A block of twice a prime length is repeated.
  std::vector<double> values(2 * std::min<std::size_t>(bytes, 100'003));
  const double reach = tilemul::is_integer(type) ? std::ldexp(1, tilemul::bits_of(type) - 1) : 1;
  const double middle = type == Type::u8 ? reach - 0.5 : 0;
  std::ranges::generate(
      values, [&] { return middle + std::uniform_real_distribution(-reach, reach)(random); });
  std::vector<std::byte> block(tilemul::storage_bytes(type, {values.size()}));
  convert_alone(tilemul::view(values, {values.size()}), {block.data(), type, {values.size()}});
  const Buffer buffer = allocate(bytes);
  for (std::size_t at = 0; at < bytes; at += block.size()) {
    std::memcpy(buffer.get() + at, block.data(), std::min(block.size(), bytes - at));
  }
  return buffer;
}

Case read_case(std::istream& input) {
  Case problem;
  std::string type;
  std::string layout;
  std::string b_kind;
  input >> type >> problem.m >> problem.n >> problem.k >> layout >> b_kind >> problem.threads >>
      problem.batch;
  problem.type = type == "fp8" ? Type::e4m3 : tilemul::parse_type(type);
  problem.a_transposed = layout.at(0) == 't';
  problem.b_transposed = layout.at(1) == 't';
  problem.c_transposed = layout.substr(2) == "t";
  problem.constant_b = b_kind != "plain";
  problem.copies = b_kind == "cold" ? (cold_bytes / problem.b_bytes()) + 1 : 1;
  std::mt19937 random(1);
  problem.a = random_values(problem.a_type(), problem.batch * problem.a_bytes(), random);
  problem.b = random_values(problem.type, problem.batch * problem.b_bytes(), random);
  if (problem.type == Type::i4) {
    problem.scales = random_values(
        Type::f16, tilemul::storage_bytes(Type::f16, {problem.k / group_size, problem.n}), random);
  }
  problem.c = allocate(problem.batch * problem.c_bytes());
  return problem;
}

/// One row of one matrix of a batch.
std::vector<double> row_of(const tilemul::ConstView& batch, std::int64_t item, std::int64_t row) {
  const tilemul::Dims& strides = batch.byte_strides();
  std::vector<double> values(static_cast<std::size_t>(batch.shape()[2]));
  convert_alone(
      {static_cast<const std::byte*>(batch.data()) + (item * strides[0]) + (row * strides[1]),
       batch.type(),
       {values.size()},
       tilemul::ByteStrides(tilemul::Dims{strides[2]})},
      tilemul::view(values, {values.size()}));
  return values;
}

/// The worst of some sampled errors, each relative to the sum of its products' magnitudes.
double sampled_error(const Case& p) {
  const tilemul::View a = matrices(p.a, p.a_type(), p.batch, p.m, p.k, p.a_transposed);
  const tilemul::View c = matrices(p.c, p.c_type(), p.batch, p.m, p.n, p.c_transposed);
  tilemul::View b = matrices(p.b, p.type, p.batch, p.k, p.n, p.b_transposed);
  std::vector<float> scaled;
  if (p.scales) {
    scaled.resize(std::size_t{1} * p.k * p.n);
    convert_alone(weights_of(p), tilemul::view(scaled, {p.k, p.n}));
    b = tilemul::view(scaled, {1, p.k, p.n});
  }
  std::mt19937 random(2);
  double worst = 0;
  for (int sample = 0; sample < 16; ++sample) {
    const auto pick = [&](int size) {
      return sample == 0 ? size - 1 : static_cast<std::int64_t>(random() % size);
    };
    const std::int64_t item = pick(p.batch);
    const std::int64_t i = pick(p.m);
    const std::int64_t j = pick(p.n);
    const std::vector<double> row = row_of(a, item, i);
    const std::vector<double> column = row_of(b.transposed(), item, j);
    long double sum = 0;
    long double magnitude = std::numeric_limits<double>::min();
    for (int k = 0; k < p.k; ++k) {
      const long double product = static_cast<long double>(row[k]) * column[k];
      sum += product;
      magnitude += std::fabs(product);
    }
    const auto error = static_cast<double>(std::fabs(row_of(c, item, i)[j] - sum) / magnitude);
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

tilemul::Quantized weights_of(const Case& problem) {
  const tilemul::ConstView codes =
      matrix(problem.b, problem.type, problem.k, problem.n, problem.b_transposed);
  if (!problem.scales) return {codes, {}};
  return {codes,
          {.scale = matrix(problem.scales, Type::f16, problem.k / group_size, problem.n,
                           problem.b_transposed),
           .block = {group_size, 1}}};
}

Type Case::a_type() const {
  if (type == Type::i8) return Type::u8;
  return type == Type::i4 ? Type::f32 : type;
}

Type Case::c_type() const {
  if (type == Type::i8) return Type::i32;
  return type == Type::f64 ? type : Type::f32;
}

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
