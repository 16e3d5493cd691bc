// `matmul`, `grouped_matmul` and `explain`.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"

namespace tilemul::python {
namespace {

/// PyTorch's allocator gives the workspace, so that its graphs can capture the product.
void multiply_beside_torch(const ConstView& a, const ConstView& b, const View& c,
                           const Call& call) {
  const Plan plan(a, b, c, call.options());
  std::array<const void*, max_post_op_tensors> post_op_data{};
  const Tensors tensors = tensors_of(a, b, c, call.options(), post_op_data);
  if (plan.workspace_bytes() == 0) {
    plan.run(tensors);
    return;
  }
  const HeldGil gil;
  const Array workspace = Array::read_output(
      helper("empty_beside", call.arguments().tensor_on_gpu(), plan.workspace_bytes(), "u8"),
      "the workspace");
  const ReleasedGil released;
  plan.run(tensors, {static_cast<std::byte*>(workspace.data), plan.workspace_bytes()});
}

void multiply_arrays_on_gpu(const ConstView& a, const ConstView& b, const View& c,
                            const Call& call) {
  const Options& options = call.options();
  // DLPack orders an array's earlier work before the default stream, and lends it only for this
  // call.
  const bool has_foreign = call.arguments().has_foreign_on_gpu();
  if (has_foreign && options.stream != nullptr) synchronize(options.device);
  if (call.arguments().tensor_on_gpu().is_valid()) {
    multiply_beside_torch(a, b, c, call);
  } else {
    matmul(a, b, c, options);
  }
  if (has_foreign) synchronize(options.device, options.stream);
}

nb::object multiply(nb::handle left, nb::handle right, const nb::tuple& keywords) {
  Call call(keywords, Use::multiplies, /*takes_gpus=*/true);
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type type = call.prepare(a, b);
  const Dims shape = result_shape(a.shape(), b.shape());
  return call.run(type, shape, a.shape()[a.rank() - 1], [&](const View& c) {
    if (call.arguments().device().is_cpu()) {
      matmul(a, b, c, call.options());
    } else {
      multiply_arrays_on_gpu(a, b, c, call);
    }
  });
}

Packed multiply_into_panels(nb::handle left, nb::handle right, bool as_left,
                            const nb::tuple& keywords) {
  Call call(keywords, Use::multiplies, /*takes_gpus=*/true);
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type type = call.prepare(a, b);
  const Options& options = call.options();
  const ReleasedGil released;
  if (call.arguments().has_foreign_on_gpu() && options.stream != nullptr)
    synchronize(options.device);
  const Packed product = pack_product(a, b, type, as_left ? PackAs::left : PackAs::right, options);
  // Python has no other way to wait, and a driver that is still at work when the process ends may
  // crash.
  synchronize(options.device, options.stream);
  return product;
}

nb::object multiply_groups(nb::handle left, nb::handle right,
                           const std::vector<std::int64_t>& offsets, const nb::tuple& keywords) {
  Call call(keywords, Use::multiplies);
  const ConstView a = call.operand(left, "a");
  const bool is_list = nb::isinstance<nb::tuple>(right);
  std::vector<ConstView> weights;
  for (const nb::handle matrix : is_list ? nb::borrow<nb::tuple>(right) : nb::make_tuple(right)) {
    weights.push_back(call.operand(matrix, "weights"));
  }
  if (weights.empty()) raise_value_error("weights is empty; give a matrix for each group");
  const ConstView& first = weights.front();
  if (a.rank() != 2 || first.rank() != (is_list ? 2 : 3)) {
    raise_value_error("a has shape ", to_string(a.shape()), " and weights ", is_list ? "each " : "",
                      to_string(first.shape()), "; give [M, K], and [E, K, N] or a list of [K, N]");
  }
  const Type type = call.prepare(a, first);
  return call.run(type, {a.shape()[0], first.shape()[first.rank() - 1]}, a.shape()[1],
                  [&](const View& c) {
                    if (is_list) {
                      grouped_matmul(a, weights, offsets, c, call.options());
                    } else {
                      grouped_matmul(a, first, offsets, c, call.options());
                    }
                  });
}

std::string explain(nb::handle left, nb::handle right, const nb::tuple& keywords) {
  Call call(keywords, Use::inspects, /*takes_gpus=*/true);
  const ConstView a = call.operand(left, "a");
  const ConstView b = call.operand(right, "b");
  const Type type = call.prepare(a, b);
  const View c = call.output().value_or(View(nullptr, type, result_shape(a.shape(), b.shape())));
  std::string plan = joined(name_of(a.type()), to_string(a.shape()), " x ", name_of(b.type()),
                            to_string(b.shape()), " -> ", name_of(type), to_string(c.shape()), "\n",
                            Plan(a, b, c, call.options()).summary());
  if (!call.options().device.is_cpu()) return plan;
  const Explanation why = tilemul::explain(a, b, c, call.options());
  return joined(plan, "\nkernel: ", why.kernel_reason,
                why.schedule.empty() ? "" : "\nschedule: ", why.schedule_reason);
}

}  // namespace

void define_products(nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  module.def("matmul", &multiply, any(), any(), nb::arg());
  module.def("pack_product", &multiply_into_panels, any(), any(), nb::arg(), nb::arg());
  module.def("grouped_matmul", &multiply_groups, any(), any(), nb::arg(), nb::arg());
  module.def("explain", &explain, any(), any(), nb::arg());
  module.def("result_type", [](nb::handle a, nb::handle b) {
    return to_python(name_of(result_type(type_named(a, "a"), type_named(b, "b"))));
  });
}

}  // namespace tilemul::python
