// A value computed on first use.
#pragma once

#include <atomic>
#include <memory>

namespace tilemul {

/// The result of `Make()`, kept for the life of the process. A function-local static would hold a
/// lock while it is made, and a child forked at that moment would wait on it for ever; here racing
/// threads each make one and all but the first are dropped.
template <auto Make>
const auto& lazy() {
  using Value = decltype(Make());
  static constinit std::atomic<const Value*> kept{nullptr};
  const Value* value = kept.load(std::memory_order_acquire);
  if (value == nullptr) [[unlikely]] {
    auto made = std::make_unique<const Value>(Make());
    if (kept.compare_exchange_strong(value, made.get())) value = made.release();
  }
  return *value;
}

/// A value that is never destroyed.
template <class T>
union Immortal {
  constexpr Immortal() : value() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): that would delete it
  Immortal(Immortal&&) = delete;
  T value;
};

}  // namespace tilemul
