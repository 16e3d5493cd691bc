// Describing a product's epilogue to the kernels.
#pragma once

#include "cuda/launch.hpp"

namespace tilemul::cuda {

/// A scale or zero point of an operand, as lines along K.
Elements side_of(const Problem& problem, const Operand& operand, Argument Scaling::* which,
                 const DeviceTensors& tensors);

/// All but the line sums. Entries past the steps and their tensors are left as they are.
void describe_epilogue(Epilogue& epilogue, const Problem& problem, const Recipe& recipe,
                       const BoundTensors& tensors);

}  // namespace tilemul::cuda
