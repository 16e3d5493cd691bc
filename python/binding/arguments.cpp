// Reading operands, parameters and post-ops, and choosing the family of the result.
#include "arguments.hpp"

#include <nanobind/stl/string_view.h>

#include "threads.hpp"

namespace tilemul::python {
namespace {

// The result is like the first operand with the strongest claim.
constexpr int quantized_claim = 1;
constexpr int numpy_claim = 2;
constexpr int tensor_claim = 3;
constexpr int gpu_claim = 4;

bool is_number(nb::handle given) { return PyFloat_Check(given.ptr()) || PyLong_Check(given.ptr()); }

bool is_list(nb::handle given) { return PyTuple_Check(given.ptr()) || PyList_Check(given.ptr()); }

/// What a `Quantized` or a `Packed` keeps for this module, or nothing for any other object.
nb::object parts_of(nb::handle given) {
  static nb::handle base;
  static const nb::handle parts = interned("_parts");
  static const nb::handle storage = nb::type<Packed>();
  if (given.type().is(storage)) return nb::borrow(given);
  const bool wraps = is_instance(given, remembered(base, "tilemul._operand", "Operand"));
  return wraps ? nb::getattr(given, parts) : nb::object();
}

/// The order of `Quantized._parts`.
enum Part : std::uint8_t { data, dtype, scale, zero_point, block, global_scale, transposed };

}  // namespace

Type type_named(nb::handle given, const char* name) {
  const nb::object spelled =
      nb::isinstance<nb::str>(given) ? nb::borrow(given) : helper("dtype_name", given, name);
  try {
    return parse_type(nb::cast<std::string_view>(spelled));
  } catch (const Error& error) {
    raise_type_error(name, ": ", error.what());
  }
}

double Arguments::number(nb::handle given, const char* name) {
  nb::object number = nb::borrow(given);
  if (!is_number(given)) {
    if (is_tensor(given)) require_unwatched(Array::read(given, name).owner, name);
    number = helper("as_number", given, name);
  }
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    raise_value_error(name, " is too large for a float64; scale it down");
  }
  return value;
}

std::string_view text_of(nb::handle given, const char* name) {
  std::string_view text;
  if (!nb::try_cast(given, text)) raise_type_error(name, " is ", repr_of(given), "; give a string");
  return text;
}

void require_operand_type(const ConstView& view, const char* name) {
  if (view.type() != Type::i32 && view.type() != Type::e8m0) return;
  raise_type_error(name, " is ", name_of(view.type()), ", which cannot be multiplied; ",
                   "convert it to a float type, int8 or uint8");
}

void Arguments::hold(nb::object object) {
  if (held_count_ < first_held_.size()) {
    first_held_[held_count_++] = std::move(object);
  } else {
    more_held_.push_back(std::move(object));
  }
}

void Arguments::note_device(Device device, const char* name) {
  if (!takes_gpus_) {
    raise_value_error(name, " is on ", to_string(device),
                      ", but only matmul runs there; move it to the cpu");
  }
  if (!device_.is_cpu() && device != device_) {
    raise_value_error(name, " is on ", to_string(device), " but another argument is on ",
                      to_string(device_), "; move them to one device");
  }
  device_ = device;
}

void Arguments::require_unwatched(nb::handle tensor, const char* name) const {
  if (use_ != Use::inspects && !has_tensor_ && is_recording_graph()) {
    if (use_ != Use::packs) {
      raise_value_error(name, " is being traced, and the graph would lack this call; use ",
                        "tilemul.torch.matmul, or make constants before tracing");
    }
    helper("warn_of_frozen", name);
  }
  if (use_ == Use::multiplies && needs_gradient(tensor)) {
    raise_value_error(name, " requires a gradient or carries a tangent, which this product would ",
                      "lose; use tilemul.torch.matmul, or detach it, or run under torch.no_grad()");
  }
}

Array Arguments::read(nb::handle given, const char* name) {
  Array array = hold(Array::read(given, name), name);
  if (array.owner.is(given)) return array;
  converted_.push_back(nb::make_tuple(name, given));
  if (is_list(given)) {
    const nb::object tensors = helper("tensors_in", given);
    for (const nb::handle tensor : tensors) require_unwatched(tensor, name);
  }
  return array;
}

Array Arguments::hold(Array array, const char* name) {
  hold(array.owner);
  if (array.memory.is_valid()) hold(array.memory);
  if (array.is_managed && !takes_gpus_) {
    const ReleasedGil released;
    synchronize(std::exchange(array.device, Device::cpu()));
  }
  if (!array.device.is_cpu()) {
    note_device(array.device, name);
    if (array.family == Family::torch) tensor_on_gpu_ = array.owner;
    has_foreign_on_gpu_ = has_foreign_on_gpu_ || array.family != Family::torch;
  }
  if (array.family == Family::torch) {
    require_unwatched(array.owner, name);
    has_tensor_ = true;
  }
  return array;
}

void Arguments::offer_family(const Array& array, int claim) {
  if (!array.device.is_cpu()) claim = gpu_claim;
  if (claim <= like_claim_) return;
  like_ = array.owner;
  like_family_ = array.family;
  like_claim_ = claim;
}

ConstView Arguments::quantized(const nb::tuple& parts, const char* name) {
  const Array codes = hold(Array::read(item(parts, data), name), name);
  offer_family(codes, quantized_claim);
  const ConstView stored = item(parts, dtype).is_none()
                               ? codes.view(name)
                               : codes.view_as(type_named(item(parts, dtype), "dtype"), name);
  Quantization quantization{.scale = parameter(item(parts, scale), "scale"),
                            .zero_point = parameter(item(parts, zero_point), "zero_point"),
                            .global_scale = parameter(item(parts, global_scale), "global_scale")};
  if (!item(parts, block).is_none()) {
    const nb::handle sizes = item(parts, block);
    quantization.block = {nb::cast<std::int64_t>(sizes[0]), nb::cast<std::int64_t>(sizes[1])};
  }
  const ConstView& view = quantized_.emplace_front(stored, quantization);
  return item(parts, transposed).is(Py_True) ? view.transposed() : view;
}

ConstView Arguments::operand(nb::handle given, const char* name) {
  if (const nb::object parts = parts_of(given); parts.is_valid()) {
    hold(parts);
    if (nb::isinstance<nb::tuple>(parts)) return quantized(nb::borrow<nb::tuple>(parts), name);
    const auto& packed = nb::cast<const Packed&>(parts);
    if (!packed.device().is_cpu()) note_device(packed.device(), name);
    return static_cast<const ConstView&>(packed);
  }
  const Array array = read(given, name);
  offer_family(array, array.family == Family::numpy ? numpy_claim : tensor_claim);
  return array.view(name);
}

View Arguments::output(nb::handle given, const char* name) {
  std::optional<Type> type;
  nb::object target = nb::borrow(given);
  if (parts_of(given).is_valid()) {
    target = helper("codes_to_write", given, name);
    type = type_named(given.attr("_dtype"), name);
  }
  const Array array = hold(Array::read_output(target, name), name);
  if (array.family == Family::torch) written_tensor_ = array.owner;
  has_output_on_gpu_ = !array.device.is_cpu();
  return type ? array.view_as(*type, name) : array.view(name);
}

Parameter Arguments::parameter(nb::handle given, const char* name) {
  if (given.is_none()) return std::nullopt;
  if (is_number(given)) return number(given, name);
  if (const nb::object parts = parts_of(given); parts.is_valid()) {
    const ConstView view = operand(given, name);
    if (view.is_quantized() || !nb::isinstance<nb::tuple>(parts)) {
      raise_type_error(name, " is packed or has scales, as only a and b may; dequantize it");
    }
    return view;
  }
  const Array array = read(given, name);
  if (array.element.is_bool) return array.view_as(Type::u8, name);
  // Such as numpy.int64(3), which is a number to its user.
  if (!array.element.type && array.shape.rank() == 0) return number(given, name);
  return array.view(name);
}

Parameter Arguments::whole_parameter(nb::handle given, const char* name) {
  return parameter(is_list(given) ? helper("as_int32_if_whole", given) : nb::borrow(given), name);
}

PostOp Arguments::post_op_of(nb::handle given) {
  const nb::tuple items = is_list(given) ? nb::tuple(given) : nb::make_tuple(given);
  if (items.empty() || !nb::isinstance<nb::str>(items[0])) {
    raise_type_error("a post-op is a ", nb::inst_name(given).c_str(), " that starts with no name; ",
                     R"(write them as ["silu", ("mul", up), ("clip", 0, 6)])");
  }
  const Op op = parse_op(nb::cast<std::string_view>(items[0]));
  std::size_t count = items.size() - 1;
  if (const int operands = operands_of(op); operands > 0) {
    if (std::cmp_not_equal(count, operands) || items[1].is_none() || items[count].is_none()) {
      raise_value_error("post-op ", name_of(op), " needs its operands; write (\"", name_of(op),
                        op == Op::select ? "\", condition, otherwise)" : "\", operand)");
    }
    const Parameter first = parameter(items[1], "a post-op's operand");
    if (op != Op::select) return binary(op, first);
    return select(first, parameter(items[2], "a post-op's operand"));
  }
  std::optional<Type> old_type;
  if (op == Op::sum && count == 3) old_type = type_named(items[count--], "the type of sum");
  std::vector<double> numbers;
  for (std::size_t index = 1; index <= count; ++index) {
    numbers.push_back(number(items[index], "a post-op's number"));
  }
  PostOp result = post_op(op, numbers);
  result.old_type = old_type;
  return result;
}

void Arguments::post_ops(nb::handle given, PostOps& list) {
  if (given.is_none()) return;
  if (nb::isinstance<nb::str>(given)) {
    list.push_back(post_op_of(given));
    return;
  }
  if (!is_list(given)) {
    raise_type_error("post_ops is a ", nb::inst_name(given).c_str(), "; give a list");
  }
  for (const nb::handle item : nb::tuple(given)) list.push_back(post_op_of(item));
}

Array Arguments::make(Type type, const Dims& shape) const {
  if (like_claim_ != gpu_claim) return Array::make(like_family_, type, shape);
  // Nobody else has seen a new array, so it may be written even if its library's never are.
  return Array::read(helper("empty_beside", like_, to_python(shape), to_python(name_of(type))),
                     "the result");
}

nb::object Arguments::deliver(const Array& made, Type type) const {
  if (type == Type::hif8) return helper("as_hif8", made.owner);
  if (like_family_ == Family::dlpack && like_claim_ != gpu_claim)
    return helper("in_library_of", like_, made.owner);
  return made.owner;
}

void Arguments::note_output_written() const {
  if (written_tensor_.is_valid()) helper("note_written", written_tensor_);
}

void Arguments::warn_of_labels() const {
  if (converted_.size() < 2) return;
  nb::list named;
  for (const nb::object& each : converted_) named.append(each);
  call_python(nb::module_::import_("tilemul._labels").attr("warn_if_misaligned"), named);
}

Executor* Arguments::executor() const { return has_tensor_ ? torch_executor() : nullptr; }

}  // namespace tilemul::python
