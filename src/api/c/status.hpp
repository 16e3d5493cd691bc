// Turning exceptions into statuses, so that none crosses the C interface.
#pragma once

#include <memory>

#include "base/text.hpp"
#include "tilemul/tilemul.h"

namespace tilemul::c_api {

/// Records the message of the exception being handled.
tilemul_status status_of_exception() noexcept;

template <class Action>
tilemul_status guarded(const Action& action) noexcept {
  try {
    action();
    return TILEMUL_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(name, " is a null pointer; pass its address");
  return *pointer;
}

/// Gives the caller a new handle that holds the result of `make`.
template <class Handle, class Make>
tilemul_status create(Handle** handle, const char* name, const Make& make) noexcept {
  return guarded([&] {
    Handle*& result = required(handle, name);
    result = std::make_unique<Handle>(make()).release();
  });
}

}  // namespace tilemul::c_api
