// What the fuzz targets share. Bad input must throw `Error`; anything else is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "io/catalog.hpp"
#include "io/input_file.hpp"
#include "tilemul/tilemul.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace tilemul::fuzz {

inline io::InputFile file_of(const std::uint8_t* data, std::size_t size) {
  return {{nullptr, std::as_bytes(std::span(data, size))}};
}

template <class Action>
void accepting_refusal(const Action& action) {
  try {
    action();
  } catch (const Error&) {
    return;
  }
}

inline bool is_small(const Dims& shape) {
  double elements = 1;
  for (const std::int64_t size : shape) elements *= static_cast<double>(size);
  return elements <= 2048;
}

/// Reads all of a tensor that a parser accepted, in each way that the library can.
inline void use(const ConstView& tensor) {
  if (!is_small(tensor.shape())) return;
  Executor* const executor = &serial_executor();
  const io::OwnedArray values(Type::f32, tensor.shape());
  accepting_refusal([&] { convert(tensor, values.view(), {.executor = executor}); });
  const auto multiply = [&](const ConstView& a, const ConstView& b) {
    if (const Dims shape = result_shape(a.shape(), b.shape()); is_small(shape))
      matmul(a, b, io::OwnedArray(Type::f32, shape).view(), {.executor = executor});
  };
  accepting_refusal([&] { multiply(values.view().transposed(), tensor); });
  accepting_refusal([&] { multiply(tensor, tensor.transposed()); });
  accepting_refusal([&] { multiply(values.view().transposed(), pack(tensor, executor)); });
}

/// As its own type, as a parameter, and as the type that `choice` picks.
inline void use(const io::StoredTensor& tensor, std::uint8_t choice) {
  accepting_refusal([&] { use(io::read_as(tensor, std::nullopt).view); });
  accepting_refusal([&] { use(io::read_as_parameter(tensor).view); });
  accepting_refusal([&] { use(io::read_as(tensor, static_cast<Type>(choice % 16)).view); });
}

inline void use(const io::Catalog& catalog, std::uint8_t choice) {
  using Name = std::optional<std::string>;
  for (const Name& name : {Name(), Name("w"), Name("w:i4:2x5")})
    accepting_refusal([&] { use(io::select(catalog, name).tensor, choice); });
}

}  // namespace tilemul::fuzz
