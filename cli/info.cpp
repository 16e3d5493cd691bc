// `tilemul info`: what the library found on this machine.
#include "tilemul/info.hpp"

#include <fmt/format.h>

#include "commands.hpp"

namespace tilemul::cli {

void print_info() {
  const Info found = info();
  fmt::print("version:      {}\n", found.version);
  fmt::print("cpu:          {}\n", found.cpu);
  fmt::print("caches:       L1 {} KiB, L2 {} KiB, L3 {} KiB\n", found.l1_bytes / 1024,
             found.l2_bytes / 1024, found.l3_bytes / 1024);
  fmt::print("tuning:       {}\n", found.tuning);
  fmt::print("isa:          {} ({})\n", found.isa, found.isa_reason);
  fmt::print("threads:      {} ({})\n", found.threads, found.threads_reason);
  fmt::print("determinism:  {}\n", name_of(found.determinism));
  for (const Device kind : {Device::cuda(), Device::opencl()}) {
    try {
      for (const DeviceInfo& gpu : devices(kind.kind))
        fmt::print("{:<14}{}\n", to_string(gpu.device) + ":", gpu.description);
    } catch (const Error& error) {
      fmt::print("{:<14}{}\n", to_string(kind) + ":", error.what());
    }
  }
  fmt::print("kernels:      (instruction set, format of A, way of reading B, type of B)\n");
  for (const std::string& kernel : found.kernels) fmt::print("              {}\n", kernel);
}

}  // namespace tilemul::cli
