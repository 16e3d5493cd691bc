// The machine's OpenCL devices, and what each can do.
#pragma once

#include <span>
#include <string>

#include "base/arithmetic.hpp"
#include "opencl/bindings.hpp"

namespace tilemul::opencl {

/// Every device with DPAS has this option, which halves its threads. Without it large tiles spill.
inline constexpr std::string_view more_registers = "-cl-intel-256-GRF-per-thread";

struct DeviceTraits {  // NOLINT(bugprone-exception-escape): the bindings' moves are not noexcept
  cl::Device device;
  int index;
  std::string description;
  bool is_cpu;
  /// The units that each run whole work-groups.
  int cores;
  /// The f32 lanes of a work-item's vectors.
  int lanes;
  /// The size of sub-group that DPAS needs; zero without DPAS.
  int sub_group;
  bool has_f64;
  bool divides_exactly;
  /// Whether f32 keeps its subnormals, fuses, divides and takes roots as IEEE 754 says.
  bool is_ieee;
  /// What one buffer of ours may take.
  Index buffer_budget;

  [[nodiscard]] int lanes_of(Type real_type) const {
    return real_type == Type::f64 ? std::max(lanes / 2, 4) : lanes;
  }
};

/// GPUs first. Throws, saying why, if there are none of any kind.
std::span<const DeviceTraits> targets();

/// The device itself, or the one that it is a part of.
const DeviceTraits& target_of(cl::Device device);

}  // namespace tilemul::opencl
