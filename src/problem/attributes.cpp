// Where an attribute tensor is found, and what it is called.
#include "problem/attributes.hpp"

#include "base/text.hpp"

namespace tilemul {

const std::byte* AttributeTensor::base(const Tensors& given) const {
  const auto index = static_cast<std::size_t>(slot);
  const void* data = nullptr;
  if (slot >= Slot::post_op) {
    data = given.post_ops[index - static_cast<std::size_t>(Slot::post_op)];
  } else if (slot >= Slot::out_scale) {
    data = slot == Slot::out_scale ? given.out_scale : given.out_zero_point;
  } else if (packed) {
    return static_cast<const std::byte*>(slot < Slot::b_scale ? given.a : given.b) + packed_offset;
  } else {
    const QuantizationData& of = slot < Slot::b_scale ? given.a_quantization : given.b_quantization;
    data = std::array{of.scale, of.zero_point, of.global_scale}[index % 3];
  }
  return static_cast<const std::byte*>(data);
}

std::string name_of(Slot slot) {
  constexpr std::array<std::string_view, 8> names{"a's scale", "a's zero_point", "a's global_scale",
                                                  "b's scale", "b's zero_point", "b's global_scale",
                                                  "out_scale", "out_zero_point"};
  const auto index = static_cast<std::size_t>(slot);
  return index < names.size() ? std::string(names[index])
                              : text("post-op tensor ", index - names.size() + 1);
}

}  // namespace tilemul
