// The commands, and their arguments as typed. Each throws `Error` on bad input.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilemul/options.hpp"

namespace tilemul::cli {

/// The flags that `run` and `bench` share.
struct ProductFlags {
  bool transpose_a = false;
  bool transpose_b = false;
  std::optional<std::string> out_type;
  std::string precision = "full";
  std::optional<std::string> determinism;
  std::string schedule = "auto";
  int threads = 0;

  [[nodiscard]] Options options() const {
    Options result{.precision = parse_precision(precision),
                   .schedule = parse_schedule(schedule),
                   .threads = threads};
    if (determinism) result.determinism = parse_determinism(*determinism);
    return result;
  }

  [[nodiscard]] std::optional<Type> output_type() const {
    if (!out_type) return std::nullopt;
    return parse_type(*out_type);
  }
};

struct RunArguments {
  std::string a;
  std::string b;
  std::string output;
  std::optional<std::string> bias;
  double alpha = 1;
  double beta = 0;
  bool verbose = false;
  ProductFlags product;
};

struct BenchArguments {
  std::vector<std::string> shapes;
  std::string type = "f32";
  std::optional<std::string> b_type;
  bool packed = false;
  double seconds = 0.5;
  bool verbose = false;
  ProductFlags product;
};

void run(const RunArguments& arguments);
void bench(const BenchArguments& arguments);
void print_info();

}  // namespace tilemul::cli
