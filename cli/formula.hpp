// The operands and options of `run` and `check`, with their files open.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands.hpp"

namespace tilemul::cli {

class OpenFormula {
 public:
  explicit OpenFormula(const Formula& formula);

  /// The keywords in the name of an output mean what --out-scale and --out-zero-point do.
  void scale_output(const std::string& argument, const Quantization& stated);

  /// The library speaks of a, b and bias; this says which files those are.
  template <class Action>
  // NOLINTNEXTLINE(modernize-use-nodiscard): it may be void
  auto naming_files(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      const auto transposed = [](bool flag) { return flag ? " transposed" : ""; };
      io::refuse("{} (a is {}{}, b is {}{}{})", error.what(), formula_.a,
                 transposed(formula_.product.transpose_a), formula_.b,
                 transposed(formula_.product.transpose_b),
                 formula_.bias ? ", bias is " + *formula_.bias : "");
    }
  }

  io::Parameters parameters;
  Options options;
  io::Array a;
  io::Array b;
  std::optional<std::vector<std::int64_t>> offsets;
  /// Of the result.
  Dims shape;

 private:
  const Formula& formula_;
  std::optional<io::Array> bias_;
};

}  // namespace tilemul::cli
