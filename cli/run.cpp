// `tilemul run`: files in, one file out.
#include <fmt/format.h>

#include "formula.hpp"
#include "progress_bar.hpp"
#include "tilemul/exact.hpp"
#include "tilemul/matmul.hpp"
#include "timing.hpp"

namespace tilemul::cli {
namespace {

struct Outcome {
  double seconds;
  std::string plan;
};

Outcome multiply(const OpenFormula& formula, const View& c, bool exact) {
  const ConstView& a = formula.a.view;
  const ConstView& b = formula.b.view;
  const Options& options = formula.options;
  if (exact) {
    const ProgressBar bar("exact product");
    return {
        seconds_taken([&] { exact_matmul(a, b, c, options, {formula.offsets, bar.callback()}); }),
        "exact"};
  }
  if (formula.offsets) {
    const std::vector<std::int64_t>& offsets = *formula.offsets;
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
  OpenFormula formula(arguments.formula);
  const Dims& shape = formula.shape;
  io::Output output(arguments.output, arguments.compress);
  output.require_compression_fits();
  output.require_shape(shape);
  const io::Qualifiers& stated = output.stated();
  formula.scale_output(
      arguments.output,
      {formula.parameters.read(stated.scale), formula.parameters.read(stated.zero_point),
       stated.block.value_or(Block{}), formula.parameters.read(stated.global_scale)});
  const std::optional<Type> type =
      requested_type(arguments.formula.product.output_type(), output, arguments.output);
  const io::OwnedArray c =
      reads_old_output(formula.options)
          ? io::OwnedArray(output.previous(type, shape).view, stated.layout)
          : formula.naming_files([&] {
              const Type usual = result_type(formula.a.view, formula.b.view, formula.options);
              return io::OwnedArray(type.value_or(usual), shape, stated.layout);
            });

  const auto [seconds, plan] =
      formula.naming_files([&] { return multiply(formula, c.view(), arguments.exact); });
  output.write(c);
  if (arguments.verbose) {
    fmt::print(stderr, "{}: {} {} in {}, {:.1f} GFLOP/s with the first touch of every page\n{}\n",
               arguments.output, name_of(c.view().type()), to_string(shape), duration_text(seconds),
               gflops(formula.a.view, c.view(), seconds), plan);
  }
}

}  // namespace tilemul::cli
