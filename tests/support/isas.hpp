// The instruction sets that the tests run on: this CPU's, and lane models of the x86 sets that it
// lacks.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "cpu/machine/machine.hpp"

namespace tilemul::test {

/// What a suite exercises. A set that has nothing of its own there is left out.
enum class Kernels : std::uint8_t { floats, floats_and_integers, bf16_dots, modelled_bf16_dots };

/// With TILEMUL_TEST_MODELS=all, it also has the models of the sets that this CPU has.
std::vector<const cpu::Isa*> isas_with(Kernels kernels);

/// Null in a build that has no models.
const cpu::Isa* model_of_amx();

#define TILEMUL_ON_EACH_ISA(suite, kernels)                                            \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(suite);                                \
  INSTANTIATE_TEST_SUITE_P(Isa, suite, testing::ValuesIn(isas_with(Kernels::kernels)), \
                           [](const auto& given) { return std::string(given.param->name); })

}  // namespace tilemul::test

namespace tilemul::cpu {
// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks this name up
inline void PrintTo(const Isa* isa, std::ostream* stream) { *stream << isa->name; }
}  // namespace tilemul::cpu
