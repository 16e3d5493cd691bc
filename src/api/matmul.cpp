// `matmul` and `Plan`: describe, plan, check the pointers, run.
#include "tilemul/matmul.hpp"

#include <array>
#include <bit>

#include "api/device_product.hpp"
#include "api/recent_products.hpp"
#include "cpu/machine/float_modes.hpp"
#include "format/packed_format.hpp"

namespace tilemul {
namespace {

const void* data_of(const Parameter& parameter) {
  return parameter.tensor() != nullptr ? parameter.tensor()->data() : nullptr;
}

QuantizationData quantization_data_of(const ConstView& operand) {
  if (!operand.is_quantized()) return {};
  const Quantization quantization = operand.quantization();
  return {data_of(quantization.scale), data_of(quantization.zero_point),
          data_of(quantization.global_scale)};
}

/// Where a packed operand's scales lie is part of a plan, so a run must bring the same kind.
class PackedCheck {
 public:
  explicit PackedCheck(const ConstView& operand) {
    if (is_packed(operand.layout()) && !operand.is_on_device() &&
        (operand.is_quantized() || is_narrow(operand.type()))) {
      planned_ = contents_before(operand.data());
    }
  }

  [[nodiscard]] bool is_needed() const { return planned_.has_value(); }

  void require_alike(const char* name, const void* data) const {
    if (planned_ && data != nullptr && contents_before(data) != *planned_) {
      fail(name,
           " is not packed like the operand that this plan was made for; the types and shapes ",
           "of its codes, scales and zero points must all be the same");
    }
  }

 private:
  std::optional<PackedContents> planned_;
};

/// Calls `use` with the pointer of each `Slot` before the post-ops', the last one first.
[[gnu::always_inline]] inline auto with_attribute_data(const Tensors& tensors, const auto& use) {
  const QuantizationData& a = tensors.a_quantization;
  const QuantizationData& b = tensors.b_quantization;
  return use(tensors.out_zero_point, tensors.out_scale, b.global_scale, b.zero_point, b.scale,
             a.global_scale, a.zero_point, a.scale);
}

/// A bit for each `Slot` that holds a pointer.
unsigned slots_in(const Tensors& tensors) {
  return with_attribute_data(tensors, [&](const auto*... data) {
    unsigned slots = tensors.post_ops.empty() ? 0 : 1;
    ((slots = (2 * slots) + (data != nullptr ? 1 : 0)), ...);
    return slots;
  });
}

[[gnu::always_inline]] inline bool has_only_matrices(const Tensors& tensors) {
  return with_attribute_data(tensors, [&](const auto*... data) {
    return (reinterpret_cast<std::uintptr_t>(tensors.bias) | tensors.post_ops.size() |
            (reinterpret_cast<std::uintptr_t>(data) | ...)) == 0;
  });
}

unsigned slots_for(const ConstView& a, const ConstView& b, const Options& options) {
  const Quantization left = a.quantization();
  const Quantization right = b.quantization();
  unsigned slots = options.post_ops.empty() ? 0 : 1;
  for (const Parameter* parameter :
       {&options.out_zero_point, &options.out_scale, &right.global_scale, &right.zero_point,
        &right.scale, &left.global_scale, &left.zero_point, &left.scale}) {
    slots = (2 * slots) + (parameter->tensor() != nullptr ? 1 : 0);
  }
  return slots;
}

[[noreturn, gnu::noinline]] void refuse_unplanned(unsigned slots) {
  fail(name_of(static_cast<Slot>(std::countr_zero(slots))),
       " was given, but the plan has no such tensor; plan with a view of it");
}

[[gnu::noinline]] void run_once(const ConstView& a, const ConstView& b, const View& c,
                                const Options& options, RecentPlans* recent) {
  const Settings& defaults = settings();
  const Product product(a, b, c, options, request_for(options, defaults), defaults.verbose, recent);
  std::array<const void*, max_post_op_tensors> post_op_data;
  product.run(tensors_of(a, b, c, options, post_op_data), nullptr);
}

[[gnu::noinline]] void run_on_device(const ConstView& a, const ConstView& b, const View& c,
                                     const Options& options) {
  std::array<const void*, max_post_op_tensors> post_op_data;
  // The driver needs most of a small stack.
  std::make_unique<DeviceProduct>(a, b, c, options)
      ->run(tensors_of(a, b, c, options, post_op_data), nullptr);
}

[[gnu::noinline]] void plan_and_run(const ConstView& a, const ConstView& b, const View& c,
                                    const Options& options) {
  const cpu::DefaultFloatModes modes;
  if (involves_device(a, b, options)) {
    run_on_device(a, b, c, options);
    return;
  }
  RecentProducts* const recent = RecentProducts::of_this_thread();
  if (recent != nullptr && RecentProducts::can_keep(a, b, c, options)) {
    recent->plan_and_run(a, b, c, options);
  } else {
    run_once(a, b, c, options, recent != nullptr ? &recent->plans : nullptr);
  }
}

/// Inlined twice, so that default options cost a tiny product nothing. Every way ends in a jump.
[[gnu::always_inline]] inline void multiply(const ConstView& a, const ConstView& b, const View& c,
                                            const Options& options) {
  const Product* const kept =
      !involves_device(a, b, options) && RecentProducts::can_keep(a, b, c, options)
          ? RecentProducts::find(a, b, c, options)
          : nullptr;
  if (kept == nullptr) [[unlikely]] {
    plan_and_run(a, b, c, options);
  } else if (kept->can_run_at_once(a.data(), b.data(), c.data())) [[likely]] {
    kept->run_at_once(a.data(), b.data(), c.data());
  } else {
    RecentProducts::run(*kept, a.data(), b.data(), c.data(), bias_of(options));
  }
}

}  // namespace

Tensors tensors_of(const ConstView& a, const ConstView& b, const View& c, const Options& options,
                   std::span<const void*, max_post_op_tensors> post_op_data) {
  std::size_t count = 0;
  for (std::size_t index = 0; index < options.post_ops.size(); ++index) {
    const PostOp op = options.post_ops[index];
    for (const Parameter* parameter : {&op.condition, &op.operand}) {
      if (parameter->tensor() != nullptr) post_op_data[count++] = data_of(*parameter);
    }
  }
  return {a.data(),
          b.data(),
          c.data(),
          bias_of(options),
          quantization_data_of(a),
          quantization_data_of(b),
          post_op_data.first(count),
          data_of(options.out_scale),
          data_of(options.out_zero_point)};
}

void matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  multiply(a, b, c, options);
}

void matmul(const ConstView& a, const ConstView& b, const View& c) {
  multiply(a, b, c, default_options);
}

struct __attribute__((visibility("hidden"))) Plan::State {
  /// One of these two is null.
  std::unique_ptr<const Product> product;
  std::unique_ptr<const DeviceProduct> on_device;
  PackedCheck a;
  PackedCheck b;
  unsigned slots;

  State(const ConstView& left, const ConstView& right, const View& c, const Options& options)
      : a(left), b(right), slots(slots_for(left, right, options)) {
    if (involves_device(left, right, options)) {
      on_device = std::make_unique<const DeviceProduct>(left, right, c, options);
    } else {
      product = std::make_unique<const Product>(
          left, right, c, options, request_for(options, settings()), settings().verbose);
    }
  }

  template <class Question>
  [[nodiscard]] auto ask(const Question& question) const {
    return product != nullptr ? question(*product) : question(*on_device);
  }

  [[gnu::noinline]] void run(const Tensors& tensors, std::byte* workspace) const {
    const cpu::DefaultFloatModes modes;
    const unsigned extra = has_only_matrices(tensors) ? 0 : slots_in(tensors) & ~slots;
    if (extra != 0) refuse_unplanned(extra);
    if (product == nullptr) [[unlikely]] {
      run_on_device(tensors, workspace);
      return;
    }
    if (!product->is_plain()) [[unlikely]] {
      a.require_alike("a", tensors.a);
      b.require_alike("b", tensors.b);
    }
    product->run(tensors, workspace);
  }

  [[gnu::noinline]] void run_on_device(const Tensors& tensors, std::byte* workspace) const {
    if (a.is_needed() && on_device->is_on_host(tensors.a)) a.require_alike("a", tensors.a);
    if (b.is_needed() && on_device->is_on_host(tensors.b)) b.require_alike("b", tensors.b);
    on_device->run(tensors, workspace);
  }
};

Plan::Plan(const ConstView& a, const ConstView& b, const View& c, const Options& options) {
  const cpu::DefaultFloatModes modes;
  state_ = std::make_shared<const State>(a, b, c, options);
}

void Plan::run(const Tensors& tensors) const {
  const Product* const product = state_->product.get();
  if (usually(product != nullptr) && usually(has_only_matrices(tensors)) &&
      product->can_run_at_once(tensors.a, tensors.b, tensors.c)) {
    product->run_at_once(tensors.a, tensors.b, tensors.c);
  } else {
    state_->run(tensors, nullptr);
  }
}

void Plan::run(const Tensors& tensors, std::span<std::byte> workspace) const {
  if (workspace.size() < workspace_bytes()) {
    fail("workspace has ", workspace.size(), " bytes but this plan needs ", workspace_bytes(),
         "; allocate workspace_bytes(), or pass none");
  }
  if (has_device_ranges() && state_->product != nullptr) [[unlikely]]
    require_on_host("workspace", workspace.data());
  state_->run(tensors, workspace.data());
}

std::size_t Plan::workspace_bytes() const noexcept {
  return state_->ask(
      [](const auto& product) { return static_cast<std::size_t>(product.workspace_bytes()); });
}

int Plan::workers() const noexcept {
  return state_->ask([](const auto& product) { return product.plan().workers(); });
}

std::string Plan::summary() const {
  return state_->product != nullptr ? state_->product->summary()
                                    : state_->on_device->plan().summary();
}

}  // namespace tilemul
