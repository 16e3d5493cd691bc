// Finding the devices, and loading the kernels on one.
#include "cuda/gpu.hpp"

#include <map>
#include <mutex>

#include "cuda/status.hpp"

namespace tilemul::cuda {
namespace {

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  require_success(cudaGetDeviceProperties(&properties, device), "describe device ", device);
  return properties;
}

int architecture_of(const cudaDeviceProp& properties) {
  return (10 * properties.major) + properties.minor;
}

Gpu load(int device) {
  const cudaDeviceProp properties = properties_of(device);
  Gpu gpu{properties.multiProcessorCount, architecture_of(properties), {}};
  if (gpu.architecture < 80) {
    fail("cuda:", device, " is ", properties.name, ", which is sm_", gpu.architecture,
         "; use a device of sm_80 or later, or the cpu");
  }
  const DeviceScope scope(device);
  for (const std::span<const Kernel> table : {half_kernels(), other_kernels()}) {
    for (const Kernel& kernel : table) {
      const auto* const function = reinterpret_cast<const void*>(kernel.function);
      require_success(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           kernel.shared_bytes),
                      "load the kernels for sm_", gpu.architecture);
      int resident = 0;
      require_success(
          cudaOccupancyMaxActiveBlocksPerMultiprocessor(
              &resident, function, kernel.threads, static_cast<std::size_t>(kernel.shared_bytes)),
          "fit a kernel to device ", device);
      gpu.kernels.push_back({kernel, std::max(resident, 1)});
    }
  }
  return gpu;
}

}  // namespace

int device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    static_cast<void>(cudaGetLastError());
    fail("NVIDIA's driver is missing, or too old for CUDA ", CUDART_VERSION / 1000, ".",
         CUDART_VERSION % 1000 / 10);
  }
  require_success(status, "find a device");
  return count;
}

std::string description_of(int device) {
  const cudaDeviceProp properties = properties_of(device);
  return text(properties.name, ", sm_", architecture_of(properties), ", ",
              properties.multiProcessorCount, " multiprocessors, ",
              properties.totalGlobalMem >> 20U, " MiB");
}

const Gpu& gpu_at(int device) {
  // Never destroyed, since other threads may still multiply while the process ends.
  static auto& loaded = *new std::pair<std::mutex, std::map<int, Gpu>>();
  auto& [mutex, gpus] = loaded;
  const std::scoped_lock lock(mutex);
  const auto found = gpus.find(device);
  return (found != gpus.end() ? found : gpus.emplace(device, load(device)).first)->second;
}

}  // namespace tilemul::cuda
