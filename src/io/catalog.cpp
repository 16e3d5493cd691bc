// Looking a tensor up by its name, and saying what there is when it is not there.
#include "io/catalog.hpp"

#include <algorithm>

namespace tilemul::io {

std::string some_of(std::vector<std::string> names, std::string_view wanted) {
  constexpr std::size_t shown = 8;
  std::ranges::stable_sort(names, std::greater(), [&](std::string_view name) {
    const auto shared_start = std::ranges::mismatch(name, wanted).in1 - name.begin();
    return std::pair(name.find(wanted) != std::string_view::npos, shared_start);
  });
  const std::size_t more = names.size() - std::min(names.size(), shown);
  names.resize(names.size() - more);
  return fmt::format("{}{}", fmt::join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string contents_of(const Catalog& catalog, std::string_view wanted) {
  std::vector<std::string> names;
  names.reserve(catalog.size());
  for (const auto& [name, read] : catalog) names.push_back(name);
  return "it holds " + (names.empty() ? "no tensors" : some_of(std::move(names), wanted));
}

StoredTensor tensor_named(const Catalog& catalog, const std::string& name) {
  const auto found = catalog.find(name);
  if (found == catalog.end()) refuse("it has no tensor '{}'; {}", name, contents_of(catalog, name));
  return found->second();
}

Selection select(const Catalog& catalog, const std::optional<std::string>& name) {
  if (!name && catalog.size() != 1) refuse("name a tensor, as FILE:NAME; {}", contents_of(catalog));
  const auto last_field = [](std::string_view text) {
    const std::size_t colon = text.rfind(':');
    return colon == std::string_view::npos ? "" : text.substr(colon + 1);
  };
  // A tensor's own name may hold colons, so fields come off its end only until it is found.
  std::string own = name ? *name : catalog.begin()->first;
  std::vector<std::string> stated;
  while (!catalog.contains(own) && own.find(':') != std::string::npos) {
    const std::string_view rest = std::string_view(own).substr(0, own.rfind(':'));
    if (!find_type(last_field(own)) && !find_type(last_field(rest))) break;
    stated.emplace_back(last_field(own));
    own.resize(rest.size());
  }
  std::ranges::reverse(stated);
  return {tensor_named(catalog, own), stated};
}

}  // namespace tilemul::io
