// From the flags that several commands share to the library's options.
#include <algorithm>

#include "commands.hpp"

namespace tilemul::cli {
namespace {

PostOp parse_post_op(std::string_view text, io::Parameters& parameters) {
  const std::size_t equals = text.find('=');
  const Op op = parse_op(text.substr(0, equals));
  const std::string_view rest = equals == std::string_view::npos ? "" : text.substr(equals + 1);
  if (operands_of(op) == 1) {
    if (rest.empty()) io::refuse("give it a number or a tensor, as {}=VALUE", name_of(op));
    return binary(op, parameters.read(rest));
  }
  std::vector<std::string_view> items;
  if (equals != std::string_view::npos) items = io::split_list(rest);
  if (op == Op::select) {
    if (items.size() != 2) io::refuse("give it two tensors or numbers, as select=CONDITION,VALUE");
    return select(parameters.read(items[0]), parameters.read(items[1]));
  }
  std::optional<Type> old_type;
  if (op == Op::sum && items.size() == 3) {
    old_type = parse_type(items.back());
    items.pop_back();
  }
  std::vector<double> numbers;
  for (const std::string_view item : items) {
    const std::optional<double> number = io::parse_number(item);
    if (!number) io::refuse("'{}' is not a number", item);
    numbers.push_back(*number);
  }
  PostOp result = post_op(op, numbers);
  result.old_type = old_type;
  return result;
}

}  // namespace

Dims parse_sizes(const std::string& text) {
  if (std::ranges::count_if(text, [](char c) { return c == 'x' || c == 'X'; }) != 2) {
    io::refuse("'{}' is not MxNxK; give three sizes, as in 512x512x512", text);
  }
  return io::parse_shape(text);
}

Options ProductFlags::options(io::Parameters& parameters) const {
  Options result{.saturate = saturate,
                 .precision = parse_precision(precision),
                 .schedule = parse_schedule(schedule),
                 .threads = threads,
                 .device = parse_device(device)};
  if (determinism) result.determinism = parse_determinism(*determinism);
  for (const std::string& text : post_ops) {
    try {
      result.post_ops.push_back(parse_post_op(text, parameters));
    } catch (const Error& error) {
      io::refuse("--post-op {}: {}", text, error.what());
    }
  }
  return result;
}

std::optional<Quantized> QuantizeFlags::apply(const ConstView& values, int usual_axis) const {
  if (!format) return std::nullopt;
  QuantizeOptions options{.group_size = group_size, .axis = axis.value_or(usual_axis)};
  if (block) options.block = io::parse_block(*block);
  if (scale_type) options.scale_type = parse_type(*scale_type);
  return quantize(values, *format, options);
}

std::optional<Type> requested_type(std::optional<Type> flagged, const io::Output& output,
                                   const std::string& argument) {
  const std::optional<Type> stated = output.stated().type;
  if (flagged && stated && flagged != stated) {
    io::refuse("{} disagrees with --out-type {}; keep one", argument, name_of(*flagged));
  }
  return flagged ? flagged : stated;
}

}  // namespace tilemul::cli
