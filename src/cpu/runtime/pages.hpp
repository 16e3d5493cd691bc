// Memory straight from the operating system.
#pragma once

#include <cstddef>

#include "base/arithmetic.hpp"

namespace tilemul::cpu {

inline constexpr Index huge_page = 2 * mebibyte;

/// Zeroed memory that is not touched until used. Large blocks ask for huge pages, so that a buffer
/// sized for L2 is physically contiguous and really fits.
class Pages {
 public:
  /// Throws `std::bad_alloc`.
  explicit Pages(Index bytes);
  ~Pages();
  Pages(Pages&&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] Index size() const { return size_; }

 private:
  void* mapping_;
  std::size_t mapped_bytes_;
  std::byte* data_;
  Index size_;
};

}  // namespace tilemul::cpu
