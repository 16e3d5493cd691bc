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
              .l1_bytes = machine.caches.l1,
              .l2_bytes = machine.caches.l2,
              .determinism = settings().determinism,
              .verbose = settings().verbose};
  for (const cpu::KernelSet* widest : {&machine.isa->f32, &machine.isa->f64}) {
    for (const cpu::KernelSet* set = widest; set != nullptr; set = set->half) {
      for (const cpu::Family& family : set->families)
        result.kernels.push_back(cpu::kernel_name(*set, family));
    }
  }
  const cpu::PanelSet& panels = *machine.isa->f32.panels;
  for (const cpu::PanelSet* set = &panels; set != nullptr; set = set->base) {
    for (const cpu::PanelFamily& family : set->families) {
      const bool is_used =
          panels.find(family.type, family.a_form, family.expand != nullptr) == &family;
      if (is_used) result.kernels.push_back(cpu::kernel_name(family));
    }
  }
  return result;
}

}  // namespace tilemul
