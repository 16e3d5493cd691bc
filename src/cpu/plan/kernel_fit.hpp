// Which of a set's kernels, and which of a kernel's tiles, fit a problem.
#pragma once

#include "cpu/kernels/kernel.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

/// Whether this kernel has a `shallow` one that suits the problem. Among words, that takes rows of
/// A of up to so many cache `lines`.
bool can_be_shallow(const Problem& problem, const Kernel& kernel, Index lines = 1);

/// The kernel of wide floats that reads B as it lies, in the contract's order; or null.
const Kernel* kernel_in_place(const Problem& problem, const KernelSet& set);

/// The widest register tile that takes all the rows at once, or else the main one.
Index vectors_for(const Kernel& kernel, const KernelSet& set, Index rows, bool in_panels,
                  Index widest = max_tile_vectors);

}  // namespace tilemul::cpu
