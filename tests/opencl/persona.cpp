// Preloaded, it makes a CPU's OpenCL device pass for another. TILEMUL_TEST_PERSONA has these words:
//
//   gpu            a GPU of 8 cores
//   dpas8, dpas16  with DPAS in sub-groups of that size, computed by dpas_model.cl
//   frugal         without f64 or subnormals, and with allocations of up to 32 MiB
//   lanes8         a CPU whose vectors have that many floats; also lanes4
//   broken         with a compiler that refuses everything
//
// With TILEMUL_TEST_DUMP, each program's source and options are also written into that folder.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "base/environment.hpp"

namespace {

#define DRIVERS(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

constexpr cl_ulong frugal_bytes = cl_ulong{32} << 20;
/// Fixed, so that the driver's cache of programs still serves.
constexpr std::uintptr_t exchange_address = 0x2000'0000'0000;

bool is(std::string_view word) {
  return tilemul::environment("TILEMUL_TEST_PERSONA").find(word) != std::string_view::npos;
}

std::size_t sub_group() {
  if (is("dpas8")) return 8;
  return is("dpas16") ? 16 : 0;
}

std::string source_of(cl_program program) {
  std::size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &size);
  std::string source(size, '\0');
  clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source.data(), nullptr);
  return source.substr(0, source.find('\0'));
}

const std::string& prelude() {
  static const std::string text = [] {
    std::string lines =
        is("frugal") ? "#undef cl_khr_fp64\n#define double the_device_has_no_f64\n" : "";
    if (is("broken")) lines += "#error this compiler is broken\n";
    if (sub_group() == 0) return lines;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernels know this address
    void* const exchange =
        mmap(reinterpret_cast<void*>(exchange_address), 1 << 28, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    if (exchange == MAP_FAILED) std::abort();
    std::ifstream model(DPAS_MODEL);
    return lines + "#define MODEL_EXCHANGE " + std::to_string(exchange_address) + "UL\n" +
           std::string(std::istreambuf_iterator<char>(model), {});
  }();
  return text;
}

bool uses_sub_groups(cl_kernel kernel, cl_command_queue queue) {
  cl_program program = nullptr;
  cl_device_id device = nullptr;
  std::array<char, 1024> options{};
  // NOLINTBEGIN(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion):
  // handles
  clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, nullptr);
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, nullptr);
  // NOLINTEND(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion)
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, options.size(), options.data(),
                        nullptr);
  return std::string_view(options.data()).find("TILE_SUB_GROUP") != std::string_view::npos;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name):
// OpenCL's

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void* value,
                       size_t* size) {
  const auto answer = [&](const auto& given) {
    if (size != nullptr) *size = sizeof given;
    if (value != nullptr) std::memcpy(value, &given, std::min(room, sizeof given));
    return CL_SUCCESS;
  };
  constexpr cl_device_info sub_group_sizes = 0x4108;
  if (query == CL_DEVICE_TYPE && is("gpu")) return answer(cl_device_type{CL_DEVICE_TYPE_GPU});
  if (query == CL_DEVICE_MAX_COMPUTE_UNITS && is("gpu")) return answer(cl_uint{8});
  if (query == CL_DEVICE_VENDOR_ID && is("gpu")) return answer(cl_uint{0});
  if (query == CL_DEVICE_EXTENSIONS && sub_group() != 0)
    return answer("cl_intel_subgroup_matrix_multiply_accumulate");
  if (query == sub_group_sizes && sub_group() != 0)
    return answer(std::array<std::size_t, 2>{sub_group(), 32});
  if (query == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT && is("lanes"))
    return answer(cl_uint{is("lanes8") ? 8U : 4U});
  if (query == CL_DEVICE_DOUBLE_FP_CONFIG && is("frugal")) return answer(cl_device_fp_config{0});
  if (query == CL_DEVICE_SINGLE_FP_CONFIG && is("frugal"))
    return answer(cl_device_fp_config{CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST});
  if (query == CL_DEVICE_MAX_MEM_ALLOC_SIZE && is("frugal")) return answer(frugal_bytes);
  return DRIVERS(clGetDeviceInfo)(device, query, room, value, size);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** parts,
                                     const size_t* sizes, cl_int* status) {
  std::string source = prelude();
  for (cl_uint part = 0; part < count; ++part) source.append(parts[part], sizes[part]);
  const char* whole = source.c_str();
  return DRIVERS(clCreateProgramWithSource)(context, 1, &whole, nullptr, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void (*notify)(cl_program, void*), void* data) {
  if (const std::string_view folder = tilemul::environment("TILEMUL_TEST_DUMP"); !folder.empty()) {
    const std::string source = source_of(program).substr(prelude().size());
    const std::string name =
        std::string(folder) + "/" + std::to_string(std::hash<std::string>()(source + options));
    std::ofstream(name + ".cl") << source;
    std::ofstream(name + ".options") << options;
  }
  return DRIVERS(clBuildProgram)(program, count, devices, options, notify, data);
}

/// Each sub-group becomes a work-group, so that the model's barriers concern it alone. The second
/// offset tells the model how many there were in a group.
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* items, const size_t* group,
                              cl_uint waits, const cl_event* events, cl_event* event) {
  if (sub_group() == 0 || !uses_sub_groups(kernel, queue))
    return DRIVERS(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, waits, events,
                                           event);
  if (rank != 1 || *group % sub_group() != 0 || *items % *group != 0)
    return CL_INVALID_WORK_GROUP_SIZE;
  const std::array<std::size_t, 2> offsets{*offset, *group / sub_group()};
  const std::array<std::size_t, 2> all{*items, 1};
  const std::array<std::size_t, 2> one{sub_group(), 1};
  return DRIVERS(clEnqueueNDRangeKernel)(queue, kernel, 2, offsets.data(), all.data(), one.data(),
                                         waits, events, event);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
