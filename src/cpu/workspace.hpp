// Page-backed memory, and the bounded pool that lends it to products as scratch space.
#pragma once

#include <cstddef>
#include <memory>

#include "base/arithmetic.hpp"

namespace tilemul::cpu {

/// Zeroed memory that is not touched until used. Large blocks ask for huge pages, so that a buffer
/// sized for L2 is physically contiguous and really fits.
class Pages {
 public:
  /// Throws `std::bad_alloc`.
  explicit Pages(Index bytes);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] Index size() const { return size_; }

 private:
  void* mapping_;
  std::size_t mapped_bytes_;
  std::byte* data_;
  Index size_;
};

/// Scratch memory for one product, given back on destruction. The pool takes no lock, so a forked
/// child can use it, and keeps at most one block for each product that ran at the same time.
class BorrowedWorkspace {
 public:
  explicit BorrowedWorkspace(Index bytes);
  ~BorrowedWorkspace();
  BorrowedWorkspace(const BorrowedWorkspace&) = delete;
  BorrowedWorkspace& operator=(const BorrowedWorkspace&) = delete;

  [[nodiscard]] std::byte* data() const { return pages_->data(); }

 private:
  std::unique_ptr<Pages> pages_;
  std::size_t shelf_;
};

}  // namespace tilemul::cpu
