// Which products the kernel of `Access::quads` can take, and which it should.
#pragma once

#include <optional>

#include "cpu/plan/request.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

bool can_take_quads(const Problem& problem, bool exchanged = false);

/// Empty unless that kernel is the fastest, one way round or the other. It is of the full width.
std::optional<Choice> choice_of_quads(const Problem& problem, const Request& request);

}  // namespace tilemul::cpu
