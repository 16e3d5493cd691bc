// Where a product runs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tilemul/types.hpp"

namespace tilemul {

struct Device {
  /// More may be added.
  enum class Kind : std::uint8_t { cpu, cuda, opencl };

  /// For CUDA, the calling thread's current device. For OpenCL, the device of the stream, or
  /// without one the first.
  static constexpr int current = -1;

  Kind kind = Kind::cpu;
  int index = current;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int number = current) { return {Kind::cuda, number}; }
  static constexpr Device opencl(int number = current) { return {Kind::opencl, number}; }

  [[nodiscard]] constexpr bool is_cpu() const { return kind == Kind::cpu; }

  friend bool operator==(const Device&, const Device&) = default;
};

/// Reads "cpu", "cuda[:N]" or "opencl[:N]", in any letter case.
TILEMUL_API Device parse_device(std::string_view name);
TILEMUL_API std::string to_string(Device device);

struct DeviceInfo {
  Device device;
  /// Its name, architecture, size and memory, for a person to read.
  std::string description;
};

/// The devices of one kind. It loads their back end, and throws `Error`, saying why, if there is
/// none.
TILEMUL_API std::vector<DeviceInfo> devices(Device::Kind kind);

/// Waits for the products that were queued on a stream, and throws if one of them failed.
TILEMUL_API void synchronize(Device device, void* stream = nullptr);

}  // namespace tilemul
