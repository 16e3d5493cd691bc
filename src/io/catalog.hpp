// The named tensors of an archive or a checkpoint, and finding the one that an argument means.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/stored_tensor.hpp"

namespace tilemul::io {

/// A tensor is read only when it is asked for, so one that is damaged costs no other.
using Catalog = std::map<std::string, std::function<StoredTensor()>>;

/// Such as "a, b and 3 more". The names that are most like `wanted` come first.
std::string some_of(std::vector<std::string> names, std::string_view wanted = "");

/// Such as "it holds a, b and 3 more".
std::string contents_of(const Catalog& catalog, std::string_view wanted = "");

/// Throws, saying what there is, if no tensor has exactly this name.
StoredTensor tensor_named(const Catalog& catalog, const std::string& name);

struct Selection {
  StoredTensor tensor;
  /// The types and shapes that followed its name, in order.
  std::vector<std::string> stated;
};

/// The name may be left out if there is one tensor. It may end in ":TYPE" or ":TYPE:SHAPE".
Selection select(const Catalog& catalog, const std::optional<std::string>& name);

}  // namespace tilemul::io
