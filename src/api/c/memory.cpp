// Memory on a device in the C interface.
#include "tilemul/memory.hpp"

#include "api/c/status.hpp"

using namespace tilemul;
using namespace tilemul::c_api;

struct tilemul_memory {  // NOLINT(readability-identifier-naming): named by the C header
  DeviceMemory memory;
};

tilemul_status tilemul_memory_create(const char* device, size_t bytes, void* stream,
                                     tilemul_memory** memory) {
  return create(memory, "memory", [&] {
    return tilemul_memory{DeviceMemory(parse_device(&required(device, "device")), bytes, stream)};
  });
}

tilemul_status tilemul_memory_of_opencl(void* buffer, tilemul_memory** memory) {
  return create(memory, "memory", [&] { return tilemul_memory{DeviceMemory::of_opencl(buffer)}; });
}

void tilemul_memory_destroy(tilemul_memory* memory) { delete memory; }

void* tilemul_memory_data(const tilemul_memory* memory) {
  return memory != nullptr ? memory->memory.data() : nullptr;
}

tilemul_status tilemul_copy_memory(const char* device, void* target, const void* source,
                                   size_t bytes, void* stream) {
  return guarded([&] {
    copy_memory(parse_device(&required(device, "device")), target, source, bytes, stream);
  });
}
