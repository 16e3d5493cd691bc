// Each thread's last error, and the version.
#include "api/c/status.hpp"

#include <array>
#include <cstdio>
#include <new>

namespace tilemul::c_api {
namespace {

// Fixed in size, so that running out of memory can be recorded too.
thread_local std::array<char, 1024> last_error;

tilemul_status record(tilemul_status status, const char* message) {
  static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s", message));
  return status;
}

}  // namespace

tilemul_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const OverlapError& error) {
    return record(TILEMUL_OVERLAP, error.what());
  } catch (const Error& error) {
    return record(TILEMUL_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return record(TILEMUL_OUT_OF_MEMORY, "out of memory; free some, or use smaller tensors");
  } catch (const std::exception& error) {
    return record(TILEMUL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(TILEMUL_INTERNAL_ERROR, "an executor threw an exception of unknown type");
  }
}

}  // namespace tilemul::c_api

const char* tilemul_last_error() { return tilemul::c_api::last_error.data(); }

const char* tilemul_version() { return TILEMUL_VERSION; }
