// The defaults that come from the environment, read once.
#pragma once

#include "base/environment.hpp"
#include "base/lazy.hpp"
#include "base/text.hpp"
#include "cpu/machine.hpp"
#include "tilemul/options.hpp"

namespace tilemul {

struct Settings {
  const cpu::Machine& machine;
  Determinism determinism = Determinism::invariant;
  bool verbose = false;
};

inline Settings read_settings() {
  Settings settings{cpu::machine()};
  settings.determinism = from_environment("TILEMUL_DETERMINISM", [](std::string_view name) {
    try {
      return name.empty() ? Determinism::invariant : parse_determinism(name);
    } catch (const Error& error) {
      fail("TILEMUL_DETERMINISM: ", error.what());
    }
  });
  const std::string_view verbose = environment("TILEMUL_VERBOSE");
  settings.verbose = !verbose.empty() && verbose != "0";
  return settings;
}

inline const Settings& settings() { return lazy<read_settings>(); }

}  // namespace tilemul
