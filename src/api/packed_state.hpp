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

  /// The same contents in a GPU's memory, where the header cannot be read.
  State(const State& host, const std::byte* payload, std::shared_ptr<const void> owner,
        Device place)
      : views(views_of(contents_before(host.views.codes.data()), payload)),
        storage(std::move(owner)),
        device(place) {}

  static std::shared_ptr<const State> make(const ConstView& b, Executor* executor);

  PackedViews views;
  std::shared_ptr<const void> storage;
  Device device;
};

}  // namespace tilemul
