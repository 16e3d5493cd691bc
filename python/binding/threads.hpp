// The threads that a product of PyTorch's tensors runs on.
#pragma once

#include "tilemul/executor.hpp"

namespace tilemul::python {

/// PyTorch's own OpenMP team, so that no second pool spins against it. Null if it has none.
Executor* torch_executor();

}  // namespace tilemul::python
