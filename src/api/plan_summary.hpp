// What a CPU plan says about itself.
#pragma once

#include <string>

#include "cpu/plan/plan.hpp"

namespace tilemul::cpu {

/// How many times a plan packs an operand.
Index copies_of(const Plan& plan, const Problem& problem, Role role);

/// The bytes that those copies write, without padding and terms.
Index copied_bytes(const Plan& plan, const Problem& problem);

std::string_view supply_name(Supply supply);

/// The kernel, loop nest, blocking and schedule, in words.
std::string summary_of(const Plan& plan, const Problem& problem);

}  // namespace tilemul::cpu
