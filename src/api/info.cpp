// `info`: what the library found and chose.
#include "tilemul/info.hpp"

#include "api/settings.hpp"
#include "cpu/runtime/executors.hpp"

namespace tilemul {

void ignore_bad_environment() noexcept { ignores_bad_environment = true; }

Info info() {
  const cpu::Machine& machine = settings().machine;
  const cpu::ThreadCount threads = cpu::pool_size();
  Info result{.version = TILEMUL_VERSION,
              .cpu = cpu::cpu_name(),
              .isa = std::string(machine.isa->name),
              .isa_reason = machine.isa_reason,
              .kernels = {},
              .threads = threads.count,
              .threads_reason = std::string(threads.reason),
              .l1_bytes = machine.tuning.caches.l1,
              .l2_bytes = machine.tuning.caches.l2,
              .determinism = settings().determinism,
              .verbose = settings().verbose,
              .l3_bytes = machine.tuning.caches.l3,
              .tuning = text(machine.tuning.name,
                             machine.tuning.is_measured ? " (measured)" : " (not measured)")};
  for (const cpu::KernelSet* widest : {&machine.isa->f32, &machine.isa->f64}) {
    for (const cpu::KernelSet* set = widest; set != nullptr; set = set->half) {
      set->for_each_kernel([&](const cpu::Kernel& kernel) {
        // The half width takes only wide floats.
        if (set == widest || (kernel.a == cpu::AFormat::floats && !kernel.takes_words()))
          result.kernels.push_back(cpu::kernel_name(*set, kernel));
      });
    }
  }
  return result;
}

}  // namespace tilemul
