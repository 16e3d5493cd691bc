// Reading a value from any address.
#pragma once

#include <cstring>

namespace tilemul {

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace tilemul
