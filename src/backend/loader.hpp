// Finding a device's back end.
#pragma once

#include "backend/backend.hpp"

namespace tilemul {

/// A GPU that exists.
struct Accelerator {
  const Backend& backend;
  Device device;
};

/// Loads the back end on first use. Throws, saying why, if it or the device is missing.
Accelerator accelerator_for(Device device, void* stream = nullptr);

/// The same, for what only this back end does.
const OpenClBackend& opencl_backend();

}  // namespace tilemul
