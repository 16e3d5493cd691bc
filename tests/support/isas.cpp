// Putting the instruction sets of the tests together.
#include "support/isas.hpp"

#include <algorithm>
#include <deque>

#include "base/environment.hpp"
#include "models/sets.hpp"

namespace tilemul::test {
namespace {

/// The sets that this CPU can run, slowest first.
std::vector<const cpu::Isa*> usable_isas() {
  // Intel's cores have the bf16 dot product too, and are only no faster with it.
  cpu::CpuFeatures features = cpu::detect_features();
  features.is_amd = true;
  std::vector<const cpu::Isa*> usable;
  for (const std::string_view cap : cpu::isa_ladder) {
    const cpu::Isa* const isa = cpu::choose_machine(features, cap).isa;
    if (isa->name == cap) usable.push_back(isa);
  }
  return usable;
}

class Sets {
 public:
  Sets() {
#ifdef TILEMUL_LANE_MODELS
    // A model adds to the real set below it where the CPU has that, which is much faster.
    const cpu::Isa* const avx2 = find("avx2");
    add("avx_vnni", avx2 != nullptr ? *avx2 : *all.front(), model::avx_vnni_words);
    cpu::Isa& with_halves = models_.emplace_back(model::avx512);
    if (avx2 != nullptr) {
      with_halves.f32.half = &avx2->f32;
      with_halves.f64.half = &avx2->f64;
    }
    const cpu::Isa& avx512 = offer("avx512", &with_halves);
    const cpu::Isa& vnni = add("avx512_vnni", avx512, model::avx512_vnni_words);
    add("avx512_bf16", vnni, model::avx512_bf16_words);
    bf16_models.push_back(&models_.back());
    add("amx", vnni, model::amx_words);
    amx = bf16_models.emplace_back(&models_.back());
#endif
  }

  std::vector<const cpu::Isa*> all = usable_isas();
  std::vector<const cpu::Isa*> bf16_models;
  const cpu::Isa* amx = nullptr;

 private:
  [[nodiscard]] const cpu::Isa* find(std::string_view name) const {
    const auto found = std::ranges::find(all, name, &cpu::Isa::name);
    return found == all.end() ? nullptr : *found;
  }

  /// Returns the real set if the CPU has it.
  const cpu::Isa& offer(std::string_view name, const cpu::Isa* model) {
    const cpu::Isa* const real = find(name);
    if (real == nullptr || environment("TILEMUL_TEST_MODELS") == "all") all.push_back(model);
    return real != nullptr ? *real : *model;
  }

  [[maybe_unused]] const cpu::Isa& add(std::string_view name, const cpu::Isa& base,
                                       cpu::KernelTable more) {
    more.base = base.f32.words;
    return offer(name, &models_.emplace_back(base.with(tables_.emplace_back(more))));
  }

  std::deque<cpu::KernelTable> tables_;
  std::deque<cpu::Isa> models_;
};

const Sets& sets() {
  static const Sets made;
  return made;
}

}  // namespace

std::vector<const cpu::Isa*> isas_with(Kernels kernels) {
  if (kernels == Kernels::modelled_bf16_dots) return sets().bf16_models;
  std::vector<const cpu::Isa*> isas = sets().all;
  std::erase_if(isas, [&](const cpu::Isa* isa) {
    const auto has = [&](const auto& wanted) {
      return std::ranges::any_of(isa->f32.words->kernels, wanted, &cpu::Kernel::a);
    };
    if (kernels == Kernels::floats) return isa->f32.isa != isa->name;
    if (kernels == Kernels::bf16_dots)
      return !has([](cpu::AFormat form) { return form == cpu::AFormat::bf16; });
    return !has([](cpu::AFormat form) { return cpu::traits_of(form).is_integer; });
  });
  return isas;
}

const cpu::Isa* model_of_amx() { return sets().amx; }

}  // namespace tilemul::test
