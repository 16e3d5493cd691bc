// Running a product on a chosen instruction set.
#include "support/product.hpp"

#include "api/product.hpp"
#include "cpu/machine/float_modes.hpp"

namespace tilemul::test {

cpu::Request request_on(const cpu::Isa& isa, const cpu::Tuning& tuning, const Options& options) {
  return {&isa, tuning,           std::max(options.threads, 1),
          true, options.schedule, options.determinism.value_or(Determinism::portable)};
}

std::string multiply_on(const cpu::Isa& isa, const cpu::Tuning& tuning, const ConstView& a,
                        const ConstView& b, const View& c, const Options& options) {
  return multiply_by_choice(isa, tuning, a, b, c, options, [](auto) { return std::nullopt; });
}

cpu::Plan plan_on(const cpu::Isa& isa, const cpu::Tuning& tuning, const ConstView& a,
                  const ConstView& b, const View& c, const Options& options) {
  return Product(a, b, c, options, request_on(isa, tuning, options), false).plan();
}

std::string multiply_by_choice(
    const cpu::Isa& isa, const cpu::Tuning& tuning, const ConstView& a, const ConstView& b,
    const View& c, const Options& options,
    const std::function<std::optional<cpu::Choice>(std::span<const cpu::Choice>)>& pick) {
  const cpu::DefaultFloatModes modes;
  cpu::Request request = request_on(isa, tuning, options);
  request.forced = pick(Product(a, b, c, options, request, false).choices(request));
  const Product product(a, b, c, options, request, false);
  const Tensor workspace(Type::u8, {product.workspace_bytes()}, {.misalignment = 1});
  std::array<const void*, max_post_op_tensors> post_op_data{};
  product.run(tensors_of(a, b, c, options, post_op_data),
              static_cast<std::byte*>(workspace.view().data()));
  return product.summary();
}

}  // namespace tilemul::test
