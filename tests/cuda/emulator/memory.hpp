// The emulated devices' memory.
#pragma once

#include <cstddef>
#include <memory>

inline namespace emulated {

/// It ends just before an unmapped page.
class GuardedMemory {
 public:
  /// `data` is null if there is no room.
  GuardedMemory(std::size_t bytes, std::size_t alignment);

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  std::shared_ptr<void> mapping_;
  std::byte* data_ = nullptr;
};

/// The device that managed memory has.
inline constexpr int managed = -2;
inline constexpr int host = -1;

/// It starts full of 0xFF, which is a NaN in every float type. Null if there is no room.
void* allocate(std::size_t bytes, int device);
void release(void* memory);
int device_of(const void* pointer);

}  // namespace emulated
