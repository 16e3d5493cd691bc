// Products, plans and conversion in the C interface.
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "api/c/arguments.hpp"
#include "tilemul/convert.hpp"
#include "tilemul/matmul.hpp"

using namespace tilemul;
using namespace tilemul::c_api;

struct tilemul_plan {  // NOLINT(readability-identifier-naming): named by the C header
  Plan plan;
  /// Whether each is packed, and has any bytes.
  bool a_is_packed;
  bool b_is_packed;
  std::string summary = plan.summary();
};

namespace {

bool is_packed_data(const tilemul_tensor& tensor) {
  return tensor.layout == TILEMUL_PACKED &&
         tilemul_packed_size_bytes(static_cast<const tilemul_packed*>(tensor.data)) > 0;
}

const void* data_of(const void* given, bool is_packed) {
  const void* first_word = nullptr;
  if (is_packed && given != nullptr)
    std::memcpy(static_cast<void*>(&first_word), given, sizeof first_word);
  const bool is_handle = given != nullptr && first_word == given;
  return is_handle ? static_cast<const tilemul_packed*>(given)->packed.data() : given;
}

}  // namespace

tilemul_status tilemul_matmul(const tilemul_tensor* a, const tilemul_tensor* b,
                              const tilemul_tensor* c, const tilemul_options* options) {
  return guarded([&] {
    matmul(Operand(a, "a").view(), Operand(b, "b").view(), output_of(c, "c"), options_of(options));
  });
}

tilemul_status tilemul_grouped_matmul(const tilemul_tensor* a, const tilemul_tensor* weights,
                                      const int64_t* offsets, size_t groups,
                                      const tilemul_tensor* c, const tilemul_options* options) {
  return guarded([&] {
    const std::span ends(&required(offsets, "offsets"), groups);
    const auto multiply = [&](const auto& matrices) {
      grouped_matmul(Operand(a, "a").view(), matrices, ends, output_of(c, "c"),
                     options_of(options));
    };
    if (const Operand first(weights, "weights"); first.view().rank() != 2) {
      multiply(first.view());
      return;
    }
    std::deque<Operand> operands;
    std::vector<ConstView> views;
    views.reserve(groups);
    for (const tilemul_tensor& matrix : std::span(weights, groups)) {
      views.push_back(operands.emplace_back(&matrix, "weights").view());
    }
    multiply(views);
  });
}

tilemul_status tilemul_result(const tilemul_tensor* a, const tilemul_tensor* b,
                              const tilemul_options* options, tilemul_tensor* c) {
  return guarded([&] {
    const Operand left(a, "a");
    const Operand right(b, "b");
    required(c, "c") = tensor_of(result_type(left.view(), right.view(), options_of(options)),
                                 result_shape(left.view().shape(), right.view().shape()));
  });
}

tilemul_status tilemul_convert(const tilemul_tensor* source, const tilemul_tensor* target,
                               int saturate, tilemul_executor* executor) {
  return guarded([&] {
    convert(Operand(source, "source").view(), output_of(target, "target"),
            {.saturate = saturate != 0, .executor = executor_of(executor)});
  });
}

tilemul_status tilemul_synchronize(const char* device, void* stream) {
  return guarded([&] { synchronize(parse_device(&required(device, "device")), stream); });
}

tilemul_status tilemul_plan_create(const tilemul_tensor* a, const tilemul_tensor* b,
                                   const tilemul_tensor* c, const tilemul_options* options,
                                   tilemul_plan** plan) {
  return create(plan, "plan", [&] {
    const Plan made(Operand(a, "a").view(), Operand(b, "b").view(), output_of(c, "c"),
                    options_of(options));
    return tilemul_plan{made, is_packed_data(*a), is_packed_data(*b)};
  });
}

void tilemul_plan_destroy(tilemul_plan* plan) { delete plan; }

tilemul_status tilemul_plan_run(const tilemul_plan* plan, const tilemul_run* run) {
  return guarded([&] {
    const Plan& planned = required(plan, "plan").plan;
    Tensors tensors = tensors_of_run(run);
    tensors.a = data_of(tensors.a, plan->a_is_packed);
    tensors.b = data_of(tensors.b, plan->b_is_packed);
    if (run->workspace == nullptr) {
      planned.run(tensors);
    } else {
      planned.run(tensors, {static_cast<std::byte*>(run->workspace), run->workspace_bytes});
    }
  });
}

size_t tilemul_plan_workspace_bytes(const tilemul_plan* plan) {
  return plan != nullptr ? plan->plan.workspace_bytes() : 0;
}

int tilemul_plan_workers(const tilemul_plan* plan) {
  return plan != nullptr ? plan->plan.workers() : 0;
}

const char* tilemul_plan_summary(const tilemul_plan* plan) {
  return plan != nullptr ? plan->summary.c_str() : "";
}
