// Devices as text.
#include <charconv>

#include "base/text.hpp"
#include "tilemul/device.hpp"

namespace tilemul {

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

}  // namespace tilemul
