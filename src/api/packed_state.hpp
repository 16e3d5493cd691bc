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
      : State(contents_before(payload), payload, std::move(owner), Device::cpu()) {}

  /// In a GPU's memory there is no header.
  State(const PackedContents& described, const std::byte* payload,
        std::shared_ptr<const void> owner, Device place)
      : contents(described),
        views(views_of(described, payload)),
        storage(std::move(owner)),
        device(place) {}

  static std::shared_ptr<const State> make(const ConstView& b, Executor* executor);

  PackedContents contents;
  PackedViews views;
  std::shared_ptr<const void> storage;
  Device device;
};

}  // namespace tilemul
