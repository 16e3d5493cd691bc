// Listing devices, and waiting for them.
#include "tilemul/device.hpp"

#include "backend/loader.hpp"

namespace tilemul {

std::vector<DeviceInfo> devices(Device::Kind kind) {
  std::vector<DeviceInfo> found;
  for (std::string& description : accelerator_for({kind}).backend.devices())
    found.push_back({{kind, static_cast<int>(found.size())}, std::move(description)});
  return found;
}

void synchronize(Device device, void* stream) {
  if (device.is_cpu()) return;
  const Accelerator accelerator = accelerator_for(device, stream);
  accelerator.backend.synchronize(accelerator.device.index, stream);
}

}  // namespace tilemul
