// Reading one element of a view, with broadcasting.
#pragma once

#include <algorithm>
#include <cstddef>

#include "format/matrix.hpp"
#include "format/scalar.hpp"
#include "tilemul/parameter.hpp"

namespace tilemul::reference {

/// `index` is matched to the view's axes from the end, and broadcast.
inline Place place_of(const ConstView& view, const Dims& index) {
  const auto position = [&](int from_end) {
    const bool exists = from_end <= std::min(view.rank(), index.rank());
    return exists && view.shape()[view.rank() - from_end] > 1 ? index[index.rank() - from_end] : 0;
  };
  Place place = matrix_of(view).place(position(2), position(1));
  for (int from_end = 3; from_end <= view.rank(); ++from_end) {
    place.byte += position(from_end) * view.byte_strides()[view.rank() - from_end];
  }
  return place;
}

inline double element(const ConstView& view, const Dims& index, Type type) {
  const Place place = place_of(view, index);
  const std::byte* const address = static_cast<const std::byte*>(view.data()) + place.byte;
  if (place.shift == 0) return load_element(type, address);
  return decode(type, std::to_integer<std::uint32_t>(*address >> place.shift));
}

inline double element(const ConstView& view, const Dims& index) {
  return element(view, index, view.type());
}

inline double parameter_at(const Parameter& parameter, const Dims& index, double if_absent) {
  if (const double* number = parameter.number()) return *number;
  const ConstView* tensor = parameter.tensor();
  return tensor == nullptr || std::ranges::count(tensor->shape(), 0) > 0 ? if_absent
                                                                         : element(*tensor, index);
}

}  // namespace tilemul::reference
