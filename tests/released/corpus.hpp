// The products whose bits tests/data/v1-hashes.txt holds. Changing a product here would orphan its
// hash, so a new feature gets new products, and a file of hashes from the release that adds it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tilemul/tilemul.hpp"

namespace tilemul::test {

using Multiply =
    std::function<void(const ConstView&, const ConstView&, const View&, const Options&)>;

struct ReleasedProduct {
  /// It also seeds the data, so no product depends on any other.
  std::string name;
  /// Whether `invariant` may run it on the bf16 instructions, which have bits of their own.
  bool is_bf16;
  /// Of the values of its results. The sign of a zero and the payload of a NaN are left out.
  std::function<std::uint64_t(const Multiply&)> hash;
};

std::vector<ReleasedProduct> released_products();

}  // namespace tilemul::test
