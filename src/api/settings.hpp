// The defaults that come from the environment, read once.
#pragma once

#include "base/environment.hpp"
#include "base/lazy.hpp"
#include "base/text.hpp"
#include "cpu/machine/machine.hpp"
#include "tilemul/options.hpp"

namespace tilemul {

struct Settings {
  const cpu::Machine& machine;
  Determinism determinism = Determinism::invariant;
  /// Empty unless the environment sets it.
  std::optional<Determinism> stated_determinism = std::nullopt;
  bool verbose = false;
};

inline Settings read_settings() {
  Settings settings{cpu::machine()};
  settings.stated_determinism = from_environment("TILEMUL_DETERMINISM", [](std::string_view name) {
    try {
      return name.empty() ? std::nullopt : std::optional(parse_determinism(name));
    } catch (const Error& error) {
      fail("TILEMUL_DETERMINISM: ", error.what());
    }
  });
  settings.determinism = settings.stated_determinism.value_or(Determinism::invariant);
  const std::string_view verbose = environment("TILEMUL_VERBOSE");
  settings.verbose = !verbose.empty() && verbose != "0";
  return settings;
}

inline const Settings& settings() { return lazy<read_settings>(); }

}  // namespace tilemul
