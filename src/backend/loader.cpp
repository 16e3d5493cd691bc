// The names of devices, and loading their back ends.
#include "backend/loader.hpp"

#include <dlfcn.h>

#include <charconv>
#include <filesystem>

#include "base/environment.hpp"
#include "base/lazy.hpp"
#include "base/text.hpp"

namespace tilemul {
namespace {

/// `TILEMUL_BACKEND_PATH`, or else the folder of the core, or else wherever the loader looks.
std::filesystem::path path_of(const char* file) {
  if (const std::string_view folder = environment("TILEMUL_BACKEND_PATH"); !folder.empty())
    return std::filesystem::path(folder) / file;
  Dl_info core{};
  if (dladdr(reinterpret_cast<const void*>(&path_of), &core) != 0 && core.dli_fname != nullptr) {
    std::filesystem::path beside = std::filesystem::path(core.dli_fname).replace_filename(file);
    if (std::error_code error; beside.has_parent_path() && exists(beside, error)) return beside;
  }
  return file;
}

const Backend* load_backend(const char* file, const char* needs) {
  const std::filesystem::path path = path_of(file);
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message
    const std::string_view reason = dlerror();
    if (reason.find(file) == std::string_view::npos)
      fail("its back end cannot be loaded (", reason, "); install that library, and a driver");
    fail("this tilemul has no such back end (", reason, "); build it where ", needs, " is found");
  }
  const auto entry = reinterpret_cast<BackendEntry>(dlsym(library, backend_entry_name));
  const Backend* const backend = entry != nullptr ? entry(TILEMUL_VERSION) : nullptr;
  if (backend == nullptr) {
    fail(path.string(),
         " is not the back end of tilemul " TILEMUL_VERSION "; install the two together");
  }
  return backend;
}

const Backend* load_cuda() { return load_backend("libtilemul_cuda.so", "nvcc"); }
const Backend* load_opencl() { return load_backend("libtilemul_opencl.so", "OpenCL"); }

}  // namespace

Accelerator accelerator_for(Device device, void* stream) try {
  if (device.kind != Device::Kind::cuda && device.kind != Device::Kind::opencl)
    fail("it is no GPU");
  const Backend& backend =
      device.kind == Device::Kind::cuda ? *lazy<load_cuda>() : *lazy<load_opencl>();
  return {backend, {device.kind, backend.resolve(device.index, stream)}};
} catch (const Error& error) {
  fail("device ", to_string(device), " is not available: ", error.what());
}

const OpenClBackend& opencl_backend() {
  return static_cast<const OpenClBackend&>(accelerator_for(Device::opencl()).backend);
}

Device parse_device(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  const char* const end = name.data() + name.size();
  int index = Device::current;
  bool is_valid = true;
  if (kind.size() < name.size()) {
    const auto [last, error] = std::from_chars(name.data() + kind.size() + 1, end, index);
    is_valid = error == std::errc() && last == end && index >= 0;
  }
  if (is_valid && spells(kind, "cpu") && index <= 0) return Device::cpu();
  if (is_valid && spells(kind, "cuda")) return Device::cuda(index);
  if (is_valid && spells(kind, "opencl")) return Device::opencl(index);
  fail("device '", name, "' is unknown; use cpu, cuda, cuda:N, opencl or opencl:N");
}

std::string to_string(Device device) {
  if (device.is_cpu()) return "cpu";
  const char* const kind = device.kind == Device::Kind::cuda ? "cuda" : "opencl";
  return device.index == Device::current ? kind : text(kind, ":", device.index);
}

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
