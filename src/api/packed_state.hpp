// What all the copies of one `Packed` share.
#pragma once

#include <memory>
#include <utility>

#include "format/packed_format.hpp"
#include "tilemul/packed.hpp"

namespace tilemul {

struct __attribute__((visibility("hidden"))) Packed::State {
  /// `payload` follows a header, and `owner` keeps both alive.
  State(const std::byte* payload, std::shared_ptr<const void> owner)
      : views(views_of(contents_before(payload), payload)), storage(std::move(owner)) {}

  static std::shared_ptr<const State> make(const ConstView& b, Executor* executor);

  PackedViews views;
  std::shared_ptr<const void> storage;
};

}  // namespace tilemul
