// Taking blocks from the pool, and giving them back.
#include "cpu/runtime/scratch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "cpu/kernels/prefetch.hpp"

namespace tilemul::cpu {
namespace {

struct alignas(cache_line) Shelf {
  std::atomic<Pages*> pages{nullptr};
};

// More concurrent products than this allocate and free their own scratch space.
constinit std::array<Shelf, 256> shelves;

// A thread looks first where it last left a block, which its cache and NUMA node already hold.
constinit thread_local std::size_t home_shelf = 0;

}  // namespace

BorrowedWorkspace::BorrowedWorkspace(Index bytes) : shelf_(home_shelf) {
  for (std::size_t step = 0; step < shelves.size() && !pages_; ++step) {
    const std::size_t index = (home_shelf + step) % shelves.size();
    std::atomic<Pages*>& kept = shelves[index].pages;
    if (kept.load(std::memory_order_relaxed) == nullptr) continue;
    pages_.reset(kept.exchange(nullptr, std::memory_order_acquire));
    shelf_ = index;
  }
  if (pages_ && pages_->size() >= bytes) return;
  pages_.reset();
  // Doubling keeps regrowth rare as shapes change, and the part not used is never touched.
  const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(bytes)));
  pages_ =
      std::make_unique<Pages>(size > 64 * kibibyte ? std::max(size, huge_page) : 64 * kibibyte);
}

BorrowedWorkspace::~BorrowedWorkspace() {
  Pages* const pages = pages_.release();
  for (std::size_t step = 0; step < shelves.size(); ++step) {
    const std::size_t index = (shelf_ + step) % shelves.size();
    Pages* empty = nullptr;
    if (shelves[index].pages.compare_exchange_strong(empty, pages, std::memory_order_release)) {
      home_shelf = index;
      return;
    }
  }
  pages_.reset(pages);
}

}  // namespace tilemul::cpu
