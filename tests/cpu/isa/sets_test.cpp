// What the planner and the block loop take for granted in every instruction set's tables.
#include <set>

#include "support/product.hpp"

namespace tilemul::test {
namespace {

using Sets = OnEachIsa;

TEST_P(Sets, TheLastTableMultipliesAnyIntegers) {
  const cpu::KernelTable* last = isa().f32.words;
  while (last->base != nullptr) last = last->base;
  // A of 16 bits holds its zero point, and so suits any groups.
  std::set<std::pair<Type, bool>> served;
  for (const cpu::Kernel& kernel : last->kernels) {
    if (traits_of(kernel.a).is_integer && traits_of(kernel.a).bytes == 2)
      served.emplace(kernel.b_type(), kernel.is_scaled);
  }
  for (const Type type : {Type::i8, Type::u8, Type::i4, Type::u4}) {
    EXPECT_TRUE(served.contains({type, false})) << name_of(type);
    EXPECT_TRUE(served.contains({type, true})) << name_of(type);
  }
}

TEST_P(Sets, EveryKernelCanCoverAnyBlock) {
  for (const cpu::KernelSet* set : {&isa().f32, &isa().f64}) {
    set->for_each_kernel([&](const cpu::Kernel& kernel) {
      SCOPED_TRACE(cpu::kernel_name(*set, kernel));
      EXPECT_GT(kernel.height(), 0);
      // The last columns of a block may be fewer than a vector.
      EXPECT_GT(kernel.height(1), 0);
      // Separate dot products, and a kernel that is only shallow, take A's codes as they are.
      EXPECT_EQ(kernel.pack_a != nullptr,
                traits_of(kernel.a).is_integer && kernel.takes_words() && kernel.micro != nullptr);
      EXPECT_TRUE(kernel.micro != nullptr || kernel.shallow != nullptr);
      EXPECT_TRUE(!kernel.widens() || kernel.widen != nullptr);
      // Otherwise a turn of the prefetcher would end within a step.
      EXPECT_EQ(kernel.prefetch_period % kernel.step, 0);
    });
  }
}

TILEMUL_ON_EACH_ISA(Sets, floats_and_integers);

}  // namespace
}  // namespace tilemul::test
