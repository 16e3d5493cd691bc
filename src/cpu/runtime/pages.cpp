// Mapping and unmapping pages.
#include "cpu/runtime/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <new>

namespace tilemul::cpu {

Pages::Pages(Index bytes) : size_(bytes) {
  const Index slack = bytes >= huge_page ? huge_page : 0;
  mapped_bytes_ = static_cast<std::size_t>(std::max<Index>(bytes + slack, 1));
  mapping_ =
      mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(mapping_);
  if (slack == 0) return;
  const auto address = reinterpret_cast<std::intptr_t>(mapping_);
  data_ += round_up(address, huge_page) - address;
#ifdef MADV_HUGEPAGE
  madvise(data_, static_cast<std::size_t>(bytes), MADV_HUGEPAGE);
#endif
}

Pages::~Pages() { munmap(mapping_, mapped_bytes_); }

}  // namespace tilemul::cpu
