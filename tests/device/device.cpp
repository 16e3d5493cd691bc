// Mirroring tensors on the device, and the program's main.
#include "device/device.hpp"

#include <list>

#include "format/matrix.hpp"
#include "problem/quantization.hpp"

namespace tilemul::test {

Mirror::Mirror(const ConstView& tensor) : host_(tensor), bytes_(extent_of(tensor)) {
  const auto* const start = static_cast<const std::byte*>(tensor.data());
  // A packed operand's scales follow its codes.
  for_each_tensor(tensor, "", [&](auto, const ConstView& part) {
    if (is_packed(tensor.layout())) {
      bytes_.end = std::max(
          bytes_.end, static_cast<const std::byte*>(part.data()) - start + extent_of(part).end);
    }
  });
  const Index misalignment = reinterpret_cast<Index>(start + bytes_.begin) % 16;
  memory_ = device_memory(misalignment + bytes_.size());
  data_ = memory_.get() + misalignment - bytes_.begin;
  copy_bytes(data_ + bytes_.begin, start + bytes_.begin, bytes_.size());
}

void Mirror::copy_back() const {
  auto* const start = static_cast<std::byte*>(const_cast<void*>(host_.data()));
  copy_bytes(start + bytes_.begin, data_ + bytes_.begin, bytes_.size());
}

std::string multiply_on_gpu(const ConstView& a, const ConstView& b, const View& c,
                            Options options) {
  options.device = gpu;
  const Plan plan(a, b, c, options);
  const Mirror output(c);
  std::list<Mirror> inputs;
  const auto mirrored = [&](const Parameter& parameter) -> const void* {
    const ConstView* const tensor = parameter.tensor();
    if (tensor == nullptr) return nullptr;
    return tensor->data() == c.data() ? output.data() : inputs.emplace_back(*tensor).data();
  };
  const auto parameters_of = [&](const ConstView& operand) -> QuantizationData {
    const Quantization given = operand.quantization();
    return {mirrored(given.scale), mirrored(given.zero_point), mirrored(given.global_scale)};
  };
  std::vector<const void*> post_ops;
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    for (const Parameter& parameter :
         {options.post_ops[index].condition, options.post_ops[index].operand}) {
      if (parameter.tensor() != nullptr) post_ops.push_back(mirrored(parameter));
    }
  }
  const auto workspace = device_memory(static_cast<Index>(plan.workspace_bytes()) + 1);
  plan.run({mirrored(a), mirrored(b), output.data(),
            options.bias ? mirrored(*options.bias) : nullptr, parameters_of(a), parameters_of(b),
            post_ops, mirrored(options.out_scale), mirrored(options.out_zero_point)},
           {workspace.get() + 1, plan.workspace_bytes()});
  output.copy_back();
  return plan.summary();
}

std::string difference_on_gpu(const ConstView& a, const ConstView& b, const Tensor& c,
                              const Options& options) {
  const Tensor expected = expected_product(a, b, c, options);
  const std::string plan = multiply_on_gpu(a, b, c, options);
  const std::string difference = c.difference_from(expected);
  return difference.empty() ? ""
                            : text(difference, ": ", describe_view(a), describe_view(b),
                                   describe_view(c), describe_options(options), "; ", plan);
}

}  // namespace tilemul::test

int main(int argc, char** argv) {
  using namespace tilemul;
  try {
    std::printf("On %s\n", devices(test::gpu.kind).at(0).description.c_str());
  } catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return test::skipped;
  }
  return test::run_cases({argv + 1, argv + argc});
}
