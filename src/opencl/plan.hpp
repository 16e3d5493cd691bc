// A product on an OpenCL device.
#pragma once

#include "backend/backend.hpp"

namespace tilemul::opencl {

std::unique_ptr<DevicePlan> plan_product(const Problem& problem, const DeviceRequest& request);

}  // namespace tilemul::opencl
