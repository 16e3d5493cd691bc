// The tests' memory on an OpenCL device.
#include "device/device.hpp"

namespace tilemul::test {

const Device gpu = Device::opencl();

std::shared_ptr<std::byte> device_memory(Index bytes) {
  const auto memory = std::make_shared<const DeviceMemory>(gpu, bytes);
  if (bytes < 1024 * mebibyte)
    copy_bytes(memory->data(), std::vector(bytes, std::byte{0xFF}).data(), bytes);
  return {memory, memory->data()};
}

void copy_bytes(void* target, const void* source, Index bytes) {
  copy_memory(gpu, target, source, bytes);
}

}  // namespace tilemul::test
