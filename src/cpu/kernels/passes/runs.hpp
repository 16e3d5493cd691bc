// Walking runs of indices.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::cpu {

/// Calls `visit(its number, its indices)` for each run of `count` indices.
template <class Visit>
void for_each_run(Index count, Runs runs, const Visit& visit) {
  Range part = Range{0, count}.slice(0, runs.width - runs.skipped);
  for (Index run = 0; !part.empty(); ++run, part = Range{0, count}.slice(part.end, runs.width)) {
    visit(run, part);
  }
}

}  // namespace tilemul::cpu
