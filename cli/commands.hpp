// The commands, and their arguments as typed. Each throws `Error` on bad input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/operand.hpp"
#include "io/output.hpp"
#include "tilemul/options.hpp"
#include "tilemul/quantized.hpp"

namespace tilemul::cli {

// The exit statuses.
inline constexpr int wrong_result = 1;
inline constexpr int bad_input = 2;

/// The flags of every command that multiplies.
struct ProductFlags {
  bool transpose_a = false;
  bool transpose_b = false;
  std::optional<std::string> out_type;
  std::string precision = "full";
  std::optional<std::string> determinism;
  std::string schedule = "auto";
  int threads = 0;
  std::vector<std::string> post_ops;
  bool saturate = true;
  std::string device = "cpu";

  /// The post-ops' tensors are read into `parameters`.
  [[nodiscard]] Options options(io::Parameters& parameters) const;

  [[nodiscard]] std::optional<Type> output_type() const {
    if (!out_type) return std::nullopt;
    return parse_type(*out_type);
  }
};

/// The flags that `pack`, `convert` and `bench` share.
struct QuantizeFlags {
  std::optional<std::string> format;
  std::optional<std::int64_t> group_size;
  std::optional<int> axis;
  std::optional<std::string> block;
  std::optional<std::string> scale_type;

  /// Empty without `format`.
  [[nodiscard]] std::optional<Quantized> apply(const ConstView& values, int usual_axis = -2) const;
};

/// The product that `run` computes and `check` judges.
struct Formula {
  std::string a;
  std::string b;
  std::optional<std::string> bias;
  std::optional<std::string> out_scale;
  std::optional<std::string> out_zero_point;
  std::optional<std::string> offsets;
  double alpha = 1;
  double beta = 0;
  ProductFlags product;
};

/// The operands that `bench` and `explain` make up.
struct OperandKinds {
  std::string type = "f32";
  std::optional<std::string> b_type;
  bool packed = false;
  QuantizeFlags quantize;
};

struct RunArguments {
  Formula formula;
  std::string output;
  bool compress = false;
  bool exact = false;
  bool verbose = false;
};

struct CheckArguments {
  std::string result;
  Formula formula;
  std::optional<std::string> old_output;
  std::optional<std::string> accumulator;
  bool truncating = false;
  std::optional<std::int64_t> longest_chain;
  std::optional<std::string> tile;
  bool strict = false;
  std::optional<std::string> svg;
  bool json = false;
};

struct ExplainArguments {
  std::string shape;
  std::string target = "cpu";
  /// The type is empty unless it was given, since each target has its own default.
  OperandKinds operands{.type = "", .b_type = {}, .quantize = {}};
  ProductFlags product;
  std::optional<int> workers;
  std::optional<std::string> tile;
  std::optional<std::string> outer_tile;
  std::optional<int> buffers;
  std::optional<std::string> svg;
  bool json = false;
};

struct StreamkArguments {
  /// m k n [transA] [transB] [dtype] [isHf32] [bias] [format]
  std::vector<std::string> words;
  bool generate = false;
  std::uint64_t seed = 0;
  int threads = 0;
  std::string device = "cpu";
};

struct BenchArguments {
  std::vector<std::string> shapes;
  OperandKinds operands;
  double seconds = 0.5;
  bool verbose = false;
  ProductFlags product;
};

struct PackArguments {
  std::string input;
  std::string output;
  bool transpose = false;
  bool left = false;
  QuantizeFlags quantize;
};

struct ConvertArguments {
  std::string input;
  std::string output;
  bool compress = false;
  std::optional<std::string> type;
  bool transpose = false;
  bool saturate = true;
  QuantizeFlags quantize;
};

/// The type that a flag and the output's own name agree on, if either states one.
std::optional<Type> requested_type(std::optional<Type> flagged, const io::Output& output,
                                   const std::string& argument);

/// Reads "MxNxK".
Dims parse_sizes(const std::string& text);

void run(const RunArguments& arguments);
/// These two return whether the result passed.
bool check_file(const CheckArguments& arguments);
bool streamk(const StreamkArguments& arguments);
void explain_shape(const ExplainArguments& arguments);
void bench(const BenchArguments& arguments);
void pack_file(const PackArguments& arguments);
void convert_file(const ConvertArguments& arguments);
void print_info();

}  // namespace tilemul::cli
