// Memory for benchmarks, with the same alignment and huge-page advice for every library.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace bench {

using Buffer = std::shared_ptr<std::byte>;

inline Buffer allocate(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t mapped = bytes + (2 * huge_page);
  void* const mapping =
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  madvise(mapping, mapped, MADV_HUGEPAGE);
  void* start = mapping;
  std::size_t room = mapped;
  std::align(huge_page, bytes, start, room);
  // Buffers start on different lines of a page, as they do when a program allocates them.
  static std::size_t count = 0;
  return {static_cast<std::byte*>(start) + (count++ % 3 * 21 * 64),
          [mapping, mapped](std::byte*) { munmap(mapping, mapped); }};
}

}  // namespace bench
