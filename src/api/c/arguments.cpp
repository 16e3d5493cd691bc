// Checking the C interface's tensors and options, and the functions that fill in a tensor.
#include "api/c/arguments.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "format/traits.hpp"
#include "format/view_internals.hpp"

namespace tilemul::c_api {
namespace {

static_assert(TILEMUL_MAX_RANK == max_rank);
static_assert(TILEMUL_U4 == type_table.size() && TILEMUL_U4 == static_cast<int>(Type::u4) + 1);

/// The C constants of a kind are numbered in the order of the C++ enumerators.
template <class Enum>
Enum enumerator(std::int32_t given, int first, int last, const char* name, const char* member) {
  if (given < first || given > last) {
    fail(name, member, " is ", given, "; use one of the constants that tilemul.h gives for it");
  }
  return static_cast<Enum>(given - first);
}

/// Without its scales, and not yet transposed.
ConstView stored_view(const tilemul_tensor& tensor, const char* name) {
  if (tensor.layout == TILEMUL_PACKED) {
    const ConstView& view = required(static_cast<const tilemul_packed*>(tensor.data), name).packed;
    return view;
  }
  if (tensor.layout == TILEMUL_NUMBER) fail(name, " is a number; give a tensor");
  if (tensor.rank < 0 || tensor.rank > max_rank) {
    fail(name, ".rank is ", tensor.rank, "; use 0 to ", max_rank);
  }
  const Type type = type_from(tensor.type, name);
  const auto rank = static_cast<std::size_t>(tensor.rank);
  const Dims shape(std::span(tensor.shape, rank));
  switch (enumerator<int>(tensor.layout, TILEMUL_ROW_MAJOR, TILEMUL_ZN, name, ".layout")) {
    case TILEMUL_ROW_MAJOR:
      return {tensor.data, type, shape};
    case TILEMUL_STRIDED:
      return {tensor.data, type, shape, Dims(std::span(tensor.strides, rank))};
    case TILEMUL_BYTE_STRIDED:
      return {tensor.data, type, shape, ByteStrides(std::span(tensor.strides, rank))};
    default:
      return {tensor.data, type, shape, tensor.layout == TILEMUL_NZ ? Layout::nz : Layout::zn};
  }
}

ConstView plain_view(const tilemul_tensor& tensor, const char* name) {
  if (tensor.quantization != nullptr || tensor.layout == TILEMUL_PACKED) {
    fail(name, " is packed or quantized, which only an operand may be; give a plain tensor");
  }
  const ConstView view = stored_view(tensor, name);
  return tensor.transposed != 0 ? view.transposed() : view;
}

Parameter parameter_of(const tilemul_tensor* tensor, const char* name) {
  if (tensor == nullptr) return std::nullopt;
  if (tensor->layout == TILEMUL_NUMBER) return tensor->number;
  return plain_view(*tensor, name);
}

PostOp post_op_of(const tilemul_post_op& given) {
  const Op op = parse_op(&required(given.name, "a post-op's name"));
  if (given.number_count < 0 || given.number_count > std::ssize(given.numbers)) {
    fail("post-op ", given.name, " has number_count ", given.number_count, "; use 0, 1 or 2");
  }
  const std::span numbers(given.numbers, static_cast<std::size_t>(given.number_count));
  if (operands_of(op) > 0 && !numbers.empty()) {
    fail("post-op ", given.name, " takes no numbers; set its operand to a tilemul_number");
  }
  PostOp result = operands_of(op) == 0 ? post_op(op, numbers) : PostOp{op};
  result.operand = parameter_of(given.operand, "a post-op's operand");
  result.condition = parameter_of(given.condition, "a post-op's condition");
  if (given.old_type != 0) result.old_type = type_from(given.old_type, "a post-op");
  return result;
}

}  // namespace

Type type_from(tilemul_type type, const char* name) {
  return enumerator<Type>(type, TILEMUL_F64, TILEMUL_U4, name, ".type");
}

Operand::Operand(const tilemul_tensor* tensor, const char* name)
    : view_(stored_view(required(tensor, name), name)) {
  if (const tilemul_quantization* const given = tensor->quantization) {
    const auto size = [](std::int64_t stated) { return stated == 0 ? 1 : stated; };
    view_ = quantized_.emplace(
        view_, Quantization{.scale = parameter_of(given->scale, "scale"),
                            .zero_point = parameter_of(given->zero_point, "zero_point"),
                            .block = {size(given->block_rows), size(given->block_columns)},
                            .global_scale = parameter_of(given->global_scale, "global_scale")});
  }
  if (tensor->transposed != 0) view_ = view_.transposed();
}

View output_of(const tilemul_tensor* tensor, const char* name) {
  return ViewInternals::writable(plain_view(required(tensor, name), name));
}

namespace {

/// A caller's struct, which is `least` bytes long in the first release. Members that it lacks are
/// zero. A later header's may be longer, if all that it adds is zero.
template <class Struct>
Struct whole_struct(const Struct* given, std::size_t least, const char* name) {
  constexpr std::size_t known = sizeof(Struct);
  const std::size_t size = given->size;
  // Far more than any release will add, and little enough to catch a size that was never set.
  constexpr std::size_t most = 1024;
  if (size < least || size > most) {
    fail(name, ".size is ", size, "; set it to the size of the struct, which is ", known);
  }
  const auto* const bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + std::min(known, size), bytes + size,
                  [](unsigned char byte) { return byte != 0; })) {
    fail(name, " sets a member that this release of tilemul does not have; upgrade tilemul");
  }
  Struct whole{};
  std::memcpy(&whole, given, std::min(known, size));
  return whole;
}

}  // namespace

Tensors tensors_of_run(const tilemul_run* given) {
  const tilemul_run whole =
      whole_struct(&required(given, "run"), offsetof(tilemul_run, stream), "run");
  const tilemul_run* const run = &whole;
  if (run->post_op_tensor_count > 0) required(run->post_ops, "run.post_ops");
  return {run->a,
          run->b,
          run->c,
          run->bias,
          {run->a_scale, run->a_zero_point, run->a_global_scale},
          {run->b_scale, run->b_zero_point, run->b_global_scale},
          {run->post_ops, run->post_op_tensor_count},
          run->out_scale,
          run->out_zero_point,
          run->stream != nullptr ? std::optional(run->stream) : std::nullopt};
}

Options options_of(const tilemul_options* given) {
  Options options;
  if (given == nullptr) return options;
  const tilemul_options whole = whole_struct(given, offsetof(tilemul_options, device), "options");
  given = &whole;
  if (given->reserved != 0) fail("options.reserved is ", given->reserved, "; leave it at zero");
  options.alpha = given->alpha;
  options.beta = given->beta;
  if (given->bias != nullptr) options.bias = plain_view(*given->bias, "bias");
  for (std::size_t index = 0; index < given->post_op_count; ++index) {
    options.post_ops.push_back(post_op_of((&required(given->post_ops, "post_ops"))[index]));
  }
  options.out_scale = parameter_of(given->out_scale, "out_scale");
  options.out_zero_point = parameter_of(given->out_zero_point, "out_zero_point");
  options.saturate = given->no_saturation == 0;
  options.precision = enumerator<Precision>(given->precision, TILEMUL_PRECISION_FULL,
                                            TILEMUL_PRECISION_INT8, "options", ".precision");
  if (given->determinism != TILEMUL_DETERMINISM_DEFAULT) {
    options.determinism = enumerator<Determinism>(given->determinism, TILEMUL_REPEATABLE,
                                                  TILEMUL_PORTABLE, "options", ".determinism");
  }
  options.schedule = enumerator<Schedule>(given->schedule, TILEMUL_SCHEDULE_AUTO, TILEMUL_STREAM_K,
                                          "options", ".schedule");
  options.threads = given->threads;
  options.executor = executor_of(given->executor);
  if (given->device != nullptr) options.device = parse_device(given->device);
  options.stream = given->stream;
  return options;
}

tilemul_tensor tensor_of(Type type, const Dims& shape) {
  tilemul_tensor tensor{};
  tensor.type = static_cast<tilemul_type>(type) + TILEMUL_F64;
  tensor.rank = shape.rank();
  std::ranges::copy(shape, tensor.shape);
  return tensor;
}

}  // namespace tilemul::c_api

tilemul_tensor tilemul_vector(const void* data, tilemul_type type, int64_t size) {
  return {data, type, TILEMUL_ROW_MAJOR, 1, 0, {size}, {}, 0, nullptr};
}

tilemul_tensor tilemul_matrix(const void* data, tilemul_type type, int64_t rows, int64_t columns) {
  return {data, type, TILEMUL_ROW_MAJOR, 2, 0, {rows, columns}, {}, 0, nullptr};
}

tilemul_tensor tilemul_number(double number) {
  return {nullptr, 0, TILEMUL_NUMBER, 0, 0, {}, {}, number, nullptr};
}

tilemul_tensor tilemul_transposed(tilemul_tensor tensor) {
  tensor.transposed = tensor.transposed == 0 ? 1 : 0;
  return tensor;
}

tilemul_status tilemul_storage_bytes(const tilemul_tensor* tensor, size_t* bytes) {
  using namespace tilemul;
  return c_api::guarded([&] {
    const int layout = c_api::required(tensor, "tensor").layout;
    if (layout != TILEMUL_ROW_MAJOR && layout != TILEMUL_NZ && layout != TILEMUL_ZN) {
      fail("tensor.layout is ", layout, "; use TILEMUL_ROW_MAJOR, TILEMUL_NZ or TILEMUL_ZN");
    }
    const ConstView view = c_api::stored_view(*tensor, "tensor");
    c_api::required(bytes, "bytes") = storage_bytes(
        view.type(), view.shape(), layout == TILEMUL_ROW_MAJOR ? Layout::strided : view.layout());
  });
}
