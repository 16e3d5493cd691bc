// Running a product on a chosen instruction set.
#include "support/product.hpp"

#include "api/product.hpp"
#include "cpu/machine/float_modes.hpp"

namespace tilemul::test {

cpu::Request request_on(const cpu::Isa& isa, const cpu::Caches& caches, const Options& options) {
  return {&isa, caches,           std::max(options.threads, 1),
          true, options.schedule, options.determinism.value_or(Determinism::portable)};
}

std::string multiply_on(const cpu::Isa& isa, const cpu::Caches& caches, const ConstView& a,
                        const ConstView& b, const View& c, const Options& options) {
  const cpu::DefaultFloatModes modes;
  const Product product(a, b, c, options, request_on(isa, caches, options), false);
  const Tensor workspace(Type::u8, {product.workspace_bytes()}, {.misalignment = 1});
  std::array<const void*, max_post_op_tensors> post_op_data{};
  product.run(tensors_of(a, b, c, options, post_op_data),
              static_cast<std::byte*>(workspace.view().data()));
  return product.plan().summary();
}

}  // namespace tilemul::test
