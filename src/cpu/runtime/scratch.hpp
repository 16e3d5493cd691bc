// The bounded pool that lends products their scratch space.
#pragma once

#include <cstddef>
#include <memory>

#include "cpu/runtime/pages.hpp"

namespace tilemul::cpu {

/// Scratch memory for one product, given back on destruction. The pool takes no lock, so a forked
/// child can use it, and keeps at most one block for each product that ran at the same time.
class BorrowedWorkspace {
 public:
  explicit BorrowedWorkspace(Index bytes);
  ~BorrowedWorkspace();
  BorrowedWorkspace(BorrowedWorkspace&&) = delete;

  [[nodiscard]] std::byte* data() const { return pages_->data(); }

 private:
  std::unique_ptr<Pages> pages_;
  std::size_t shelf_;
};

}  // namespace tilemul::cpu
