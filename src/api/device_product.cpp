// The checks that need no device, and the hand-over to its back end.
#include "api/device_product.hpp"

#include <chrono>

#include "api/product.hpp"
#include "problem/quantization.hpp"

namespace tilemul {
namespace {

Determinism determinism_on_device(const ConstView& a, const ConstView& b, const Options& options) {
  if (options.device.is_cpu()) require_cpu("a product whose device is cpu", a, b, options);
  const Determinism determinism =
      options.determinism.value_or(settings().stated_determinism.value_or(Determinism::repeatable));
  if (determinism == Determinism::portable && options.device.kind == Device::Kind::cuda) {
    fail("determinism is portable, which ", to_string(options.device),
         " cannot give, since tensor cores round in their own way; use invariant, or the cpu");
  }
  return determinism;
}

}  // namespace

void require_cpu(const char* function, const ConstView& a, const ConstView& b,
                 const Options& options) {
  if (a.is_on_device() || b.is_on_device()) {
    fail(a.is_on_device() ? "a" : "b", " is packed in a GPU's memory, which ", function,
         " cannot read; move it to the cpu, or multiply it on its device");
  }
  if (!options.device.is_cpu())
    fail("device is ", to_string(options.device), ", but ", function, " is only for the cpu");
}

DeviceProduct::DeviceProduct(const ConstView& a, const ConstView& b, const View& c,
                             const Options& options)
    : determinism_(determinism_on_device(a, b, options)),
      activations_(activations_for(a, b, options, request_for(options, settings()))),
      problem_(describe(activations_ ? activations_->view() : a, b, c, options,
                        {.a_was_float = activations_.has_value()})),
      accelerator_(accelerator_for(options.device, options.stream)),
      plan_(accelerator_.backend.plan(
          problem_, {accelerator_.device.index, options.threads, options.schedule, determinism_,
                     activations_ ? std::optional(activations_->for_device()) : std::nullopt})),
      stream_(options.stream) {}

void DeviceProduct::require_usable_tensors(const Tensors& tensors) const {
  Tensors checked = tensors;
  if (activations_) {
    if (tensors.a == nullptr && problem_.k > 0)
      fail("a is a null pointer; pass the address of its data");
    // The codes will lie in the workspace, so any address clear of C stands in for theirs.
    checked.a = checked.a_quantization.scale =
        static_cast<const std::byte*>(tensors.c) + problem_.c.extent.end;
  }
  const Pointers data = problem_.pointers(checked);
  require_usable(problem_, data);
  require_usable_attributes(problem_, data);
  // Reading a device's zero points would mean waiting for it.
  const auto is_readable = [&](const Scaling& scaling) {
    return !scaling.zero_point.is_tensor() ||
           is_on_host(problem_.attributes.tensor(scaling.zero_point).base(tensors));
  };
  if (is_readable(problem_.a_scaling()) && is_readable(problem_.b_scaling()))
    require_zero_points_in_range(problem_, data);
}

void DeviceProduct::run(const Tensors& tensors, std::byte* workspace) const {
  accelerator_.require_same_process();
  if (problem_.empty()) return;
  require_usable_tensors(tensors);
  const Pointers data = problem_.pointers(tensors);
  DeviceTensors resolved{data.a, data.b, data.c, data.bias, {}};
  for (std::size_t index = 0; index < problem_.attribute_tensors().size(); ++index)
    resolved.attribute_tensors[index] = problem_.attribute_tensors()[index].base(tensors);
  const auto start = std::chrono::steady_clock::now();
  plan_->run(resolved, tensors.stream.value_or(stream_), workspace);
  if (!settings().verbose) return;
  report(problem_, text("queued ", problem_.batch, " of"), std::chrono::steady_clock::now() - start,
         plan_->summary());
}

}  // namespace tilemul
