// `tilemul run`: files in, one file out.
#include <fmt/format.h>

#include "commands.hpp"
#include "io/operand.hpp"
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

std::optional<Type> requested_type(const RunArguments& arguments, const io::Output& output) {
  const std::optional<Type> flagged = arguments.product.output_type();
  const std::optional<Type> stated = output.stated_type();
  if (flagged && stated && flagged != stated) {
    io::refuse("{} disagrees with --out-type {}; keep one", arguments.output, name_of(*flagged));
  }
  return flagged ? flagged : stated;
}

}  // namespace

void run(const RunArguments& arguments) {
  Options options = arguments.product.options();
  options.alpha = arguments.alpha;
  options.beta = arguments.beta;
  const io::Array a = read_matrix(arguments.a, arguments.product.transpose_a);
  const io::Array b = read_matrix(arguments.b, arguments.product.transpose_b);
  std::optional<io::Array> bias;
  if (arguments.bias) options.bias = bias.emplace(io::read_operand(*arguments.bias)).view;

  const Dims shape =
      naming_files(arguments, [&] { return result_shape(a.view.shape(), b.view.shape()); });
  io::Output output(arguments.output);
  output.require_shape(shape);
  const std::optional<Type> type = requested_type(arguments, output);
  const io::OwnedArray c =
      options.beta != 0 ? io::OwnedArray(output.previous(type, shape).view)
                        : naming_files(arguments, [&] {
                            return io::OwnedArray(
                                type.value_or(result_type(a.view.type(), b.view.type())), shape);
                          });

  const Plan plan =
      naming_files(arguments, [&] { return Plan(a.view, b.view, c.view(), options); });
  const double seconds = seconds_taken([&] {
    plan.run({a.view.data(), b.view.data(), c.view().data(), bias ? bias->view.data() : nullptr});
  });
  output.write(c);
  if (arguments.verbose) {
    fmt::print(stderr, "{}: {} {} in {}, {:.1f} GFLOP/s with the first touch of every page\n{}\n",
               arguments.output, name_of(c.view().type()), to_string(shape), duration_text(seconds),
               gflops(a.view, c.view(), seconds), plan.summary());
  }
}

}  // namespace tilemul::cli
