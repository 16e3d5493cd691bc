// Asking the drivers.
#include "opencl/devices.hpp"

#include <algorithm>
#include <bit>

#include "base/lazy.hpp"

namespace tilemul::opencl {
namespace {

/// Of cl_intel_required_subgroup_size, which older headers lack.
constexpr cl_device_info sub_group_sizes_query = 0x4108;

int sub_group_of(const cl::Device& device) {
  const std::string extensions = " " + device.getInfo<CL_DEVICE_EXTENSIONS>() + " ";
  if (extensions.find(" cl_intel_subgroup_matrix_multiply_accumulate ") == std::string::npos)
    return 0;
  std::vector<std::size_t> sizes;
  device.getInfo(sub_group_sizes_query, &sizes);
  const std::size_t least = sizes.empty() ? 0 : std::ranges::min(sizes);
  return least == 8 || least == 16 ? static_cast<int>(least) : 0;
}

int cores_of(const cl::Device& device, bool is_cpu, int sub_group) {
  constexpr cl_uint intel = 0x8086;
  const auto units = static_cast<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
  if (is_cpu || device.getInfo<CL_DEVICE_VENDOR_ID>() != intel) return units;
  // Intel counts vector engines, of which a core has 16, or 8 since Xe-HPC.
  return std::max(units / (sub_group == 16 ? 8 : 16), 1);
}

DeviceTraits examine(const cl::Device& device) {
  constexpr cl_device_fp_config ieee =
      CL_FP_DENORM | CL_FP_FMA | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  const cl_device_fp_config floats = device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>();
  const bool is_cpu = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) == 0 &&
                      (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
  const int sub_group = sub_group_of(device);
  const auto native =
      static_cast<int>(std::bit_floor(device.getInfo<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>()));
  const auto largest = static_cast<Index>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  const auto memory = static_cast<Index>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>());
  DeviceTraits target{.device = device,
                      .index = 0,
                      .description = {},
                      .is_cpu = is_cpu,
                      .cores = cores_of(device, is_cpu, sub_group),
                      .lanes = is_cpu ? std::clamp(native, 4, 16) : 4,
                      .sub_group = sub_group,
                      .has_f64 = device.getInfo<CL_DEVICE_DOUBLE_FP_CONFIG>() != 0,
                      .divides_exactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
                      .is_ieee = (floats & ieee) == ieee,
                      // A block may need several such buffers, beside the caller's own.
                      .buffer_budget = std::min({largest, memory / 8, 1024 * mebibyte})};
  target.description = text(
      device.getInfo<CL_DEVICE_NAME>(), " (",
      cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>(), "), ",
      is_cpu ? "a CPU" : "a GPU", " of ", target.cores, " cores and ", memory / mebibyte, " MiB, ",
      sub_group != 0 ? text("DPAS in sub-groups of ", sub_group)
                     : text("vectors of ", target.lanes),
      target.has_f64 ? "" : ", no f64");
  return target;
}

std::vector<DeviceTraits> find_targets() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0)
    fail("no OpenCL driver is installed; install your GPU's, or PoCL for the CPU");
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<DeviceTraits> found;
  std::string faults;
  for (const cl::Platform& platform : platforms) {
    // One broken driver must not hide the others.
    try {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) found.push_back(examine(device));
    } catch (const cl::Error& error) {
      if (error.err() != CL_DEVICE_NOT_FOUND)
        faults += text(" (", error.what(), " failed with status ", error.err(), ")");
    }
  }
  if (found.empty())
    fail("no OpenCL driver has a device here", faults, "; install your GPU's, or PoCL for the CPU");
  std::ranges::stable_partition(found, [](const DeviceTraits& target) { return !target.is_cpu; });
  for (int index = 0; index < std::ssize(found); ++index) found[index].index = index;
  return found;
}

}  // namespace

std::span<const DeviceTraits> targets() { return lazy<find_targets>(); }

const DeviceTraits& target_of(cl::Device device) {
  for (; device() != nullptr; device = device.getInfo<CL_DEVICE_PARENT_DEVICE>()) {
    for (const DeviceTraits& target : targets()) {
      if (target.device() == device()) return target;
    }
  }
  fail(
      "the queue's device is none that the OpenCL loader lists; make the queue through that "
      "loader");
}

}  // namespace tilemul::opencl
