// Finding the devices, and loading the kernels on one.
#include "cuda/gpu.hpp"

#include <map>
#include <mutex>

#include "base/environment.hpp"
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

LoadedKernel loaded(const Kernel& kernel, const Gpu& gpu) {
  const auto* const function = reinterpret_cast<const void*>(kernel.function);
  require_success(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       kernel.shared_bytes),
                  "load the kernels for sm_", gpu.architecture);
  int count = 0;
  if (kernel.cluster > 1) {
    // A cluster's blocks must be neighbours, which may leave some multiprocessors out.
    const ClusterLaunch launch(kernel, gpu.multiprocessors, nullptr);
    require_success(cudaOccupancyMaxActiveClusters(&count, function, &launch.config),
                    "fit a cluster to the device");
    return {kernel, std::max(count, 1)};
  }
  require_success(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, function, kernel.threads,
                                                    static_cast<std::size_t>(kernel.shared_bytes)),
      "fit a kernel to the device");
  return {kernel, std::max(count, 1) * gpu.multiprocessors};
}

Gpu load(int device) {
  const cudaDeviceProp properties = properties_of(device);
  Gpu gpu{properties.multiProcessorCount, architecture_of(properties), {}, false};
  if (gpu.architecture < 80) {
    fail("cuda:", device, " is ", properties.name, ", which is sm_", gpu.architecture,
         "; use a device of sm_80 or later, or the cpu");
  }
  std::vector tables{half_kernels(), other_kernels()};
  const std::string_view hopper = environment("TILEMUL_CUDA_HOPPER");
  if (!hopper.empty() && hopper != "0" && hopper != "1" && hopper != "always")
    fail("TILEMUL_CUDA_HOPPER is '", hopper, "'; use 0, 1 or always");
  if (!hopper.empty() && hopper != "0" && gpu.architecture == 90) {
#ifdef TILEMUL_HAS_HOPPER
    tables.push_back(hopper_kernels());
    gpu.prefers_tma = hopper == "always";
#else
    fail(
        "TILEMUL_CUDA_HOPPER is set, but this build lacks sm_90a; add 90a-real to CUDAARCHS, or "
        "unset it");
#endif
  }
  const DeviceScope scope(device);
  for (const std::span<const Kernel> table : tables) {
    for (const Kernel& kernel : table) gpu.kernels.push_back(loaded(kernel, gpu));
  }
  return gpu;
}

}  // namespace

ClusterLaunch::ClusterLaunch(const Kernel& kernel, int workers, cudaStream_t stream) {
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(kernel.cluster), 1, 1};
  config = {{static_cast<unsigned>(workers * kernel.cluster)},
            {static_cast<unsigned>(kernel.threads)},
            static_cast<std::size_t>(kernel.shared_bytes),
            stream,
            &cluster,
            1};
}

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
  static auto& known = *new std::pair<std::mutex, std::map<int, Gpu>>();
  auto& [mutex, gpus] = known;
  const std::scoped_lock lock(mutex);
  const auto found = gpus.find(device);
  return (found != gpus.end() ? found : gpus.emplace(device, load(device)).first)->second;
}

}  // namespace tilemul::cuda
