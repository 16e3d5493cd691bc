// Opening the files of a formula.
#include "formula.hpp"

#include <algorithm>
#include <cmath>

#include "tilemul/convert.hpp"
#include "tilemul/matmul.hpp"

namespace tilemul::cli {
namespace {

io::Array read_matrix(const std::string& argument, bool transpose) {
  io::Array array = io::read_operand(argument);
  if (transpose) array.view = array.view.transposed();
  return array;
}

std::vector<std::int64_t> read_offsets(const std::string& argument) {
  std::vector<double> numbers;
  if (argument != "-" && argument.find_first_not_of("0123456789,-") == std::string::npos) {
    for (const std::string_view item : io::split(argument, ","))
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

}  // namespace

OpenFormula::OpenFormula(const Formula& formula)
    : options(formula.product.options(parameters)),
      a(read_matrix(formula.a, formula.product.transpose_a)),
      b(read_matrix(formula.b, formula.product.transpose_b)),
      formula_(formula) {
  options.alpha = formula.alpha;
  options.beta = formula.beta;
  if (formula.bias) options.bias = bias_.emplace(io::read_operand(*formula.bias)).view;
  options.out_scale = parameters.read(formula.out_scale);
  options.out_zero_point = parameters.read(formula.out_zero_point);
  if (formula.offsets) offsets = read_offsets(*formula.offsets);
  shape = naming_files([&] {
    return (offsets ? grouped_result_shape : result_shape)(a.view.shape(), b.view.shape());
  });
}

void OpenFormula::scale_output(const std::string& argument, const Quantization& stated) {
  if (stated.block != Block{} || stated.global_scale) {
    io::refuse("{}: an output takes only dtype, scale and zero_point", argument);
  }
  if ((stated.scale && options.out_scale) || (stated.zero_point && options.out_zero_point)) {
    io::refuse("{} repeats --out-scale or --out-zero-point; keep one", argument);
  }
  if (stated.scale) options.out_scale = stated.scale;
  if (stated.zero_point) options.out_zero_point = stated.zero_point;
}

}  // namespace tilemul::cli
