// `tilemul run`: files in, one file out.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands.hpp"
#include "io/operand.hpp"
#include "tilemul/convert.hpp"
#include "tilemul/matmul.hpp"
#include "timing.hpp"

namespace tilemul::cli {
namespace {

io::Array read_matrix(const std::string& argument, bool transpose) {
  io::Array array = io::read_operand(argument);
  if (transpose) array.view = array.view.transposed();
  return array;
}

/// The library speaks of a, b and bias; this says which files those are.
template <class Action>
auto naming_files(const RunArguments& arguments, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    const auto transposed = [](bool flag) { return flag ? " transposed" : ""; };
    io::refuse("{} (a is {}{}, b is {}{}{})", error.what(), arguments.a,
               transposed(arguments.product.transpose_a), arguments.b,
               transposed(arguments.product.transpose_b),
               arguments.bias ? ", bias is " + *arguments.bias : "");
  }
}

/// The output's own keywords mean what the flags do.
void read_output_scales(const RunArguments& arguments, const io::Qualifiers& stated,
                        io::Parameters& parameters, Options& options) {
  if (stated.block || stated.global_scale) {
    io::refuse("{}: an output takes only dtype, scale and zero_point", arguments.output);
  }
  if ((stated.scale && arguments.out_scale) || (stated.zero_point && arguments.out_zero_point)) {
    io::refuse("{} repeats --out-scale or --out-zero-point; keep one", arguments.output);
  }
  options.out_scale = parameters.read(stated.scale ? stated.scale : arguments.out_scale);
  options.out_zero_point =
      parameters.read(stated.zero_point ? stated.zero_point : arguments.out_zero_point);
}

std::vector<std::int64_t> read_offsets(const std::string& argument) {
  std::vector<double> numbers;
  if (argument.find_first_not_of("0123456789,-") == std::string::npos) {
    for (const std::string_view item : io::split_list(argument))
      numbers.push_back(io::parse_number(item).value_or(-1));
  } else {
    io::Parameters parameters;
    const Parameter given = parameters.read(argument);
    const ConstView* const tensor = given.tensor();
    numbers.assign(tensor != nullptr && tensor->rank() == 1 ? tensor->shape()[0] : 1, -1);
    if (tensor != nullptr && tensor->rank() == 1) convert(*tensor, view(numbers, tensor->shape()));
  }
  if (!std::ranges::all_of(
          numbers, [](double row) { return row >= 0 && row < 0x1p53 && row == std::floor(row); })) {
    io::refuse("--offsets {} is not a list of rows; give whole numbers, as 3,3,10 or in a vector",
               argument);
  }
  return {numbers.begin(), numbers.end()};
}

bool reads_old_output(const Options& options) {
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    if (options.post_ops[index].op == Op::sum) return true;
  }
  return options.beta != 0;
}

struct Outcome {
  double seconds;
  std::string plan;
};

Outcome multiply(const RunArguments& arguments, const ConstView& a, const ConstView& b,
                 const View& c, const Options& options) {
  if (arguments.offsets) {
    const std::vector<std::int64_t> offsets = read_offsets(*arguments.offsets);
    return {seconds_taken([&] { grouped_matmul(a, b, offsets, c, options); }),
            fmt::format("{} groups", offsets.size())};
  }
  const Plan plan(a, b, c, options);
  std::array<const void*, max_post_op_tensors> post_op_data{};
  const Tensors tensors = tensors_of(a, b, c, options, post_op_data);
  return {seconds_taken([&] { plan.run(tensors); }), plan.summary()};
}

}  // namespace

void run(const RunArguments& arguments) {
  io::Parameters parameters;
  Options options = arguments.product.options(parameters);
  options.alpha = arguments.alpha;
  options.beta = arguments.beta;
  const io::Array a = read_matrix(arguments.a, arguments.product.transpose_a);
  const io::Array b = read_matrix(arguments.b, arguments.product.transpose_b);
  std::optional<io::Array> bias;
  if (arguments.bias) options.bias = bias.emplace(io::read_operand(*arguments.bias)).view;

  Dims shape =
      naming_files(arguments, [&] { return result_shape(a.view.shape(), b.view.shape()); });
  if (arguments.offsets && shape.rank() == 3) shape = {shape[1], shape[2]};
  io::Output output(arguments.output);
  output.require_shape(shape);
  read_output_scales(arguments, output.stated(), parameters, options);
  const std::optional<Type> type =
      requested_type(arguments.product.output_type(), output, arguments.output);
  const Layout layout = output.stated().layout;
  const io::OwnedArray c =
      reads_old_output(options)
          ? io::OwnedArray(output.previous(type, shape).view, layout)
          : naming_files(arguments, [&] {
              return io::OwnedArray(type.value_or(result_type(a.view, b.view, options)), shape,
                                    layout);
            });

  const auto [seconds, plan] = naming_files(
      arguments, [&] { return multiply(arguments, a.view, b.view, c.view(), options); });
  output.write(c);
  if (arguments.verbose) {
    fmt::print(stderr, "{}: {} {} in {}, {:.1f} GFLOP/s with the first touch of every page\n{}\n",
               arguments.output, name_of(c.view().type()), to_string(shape), duration_text(seconds),
               gflops(a.view, c.view(), seconds), plan);
  }
}

}  // namespace tilemul::cli
