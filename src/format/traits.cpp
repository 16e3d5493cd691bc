// The public questions about a type, answered from the traits table.
#include "format/traits.hpp"

#include <string>

#include "base/text.hpp"

namespace tilemul {
namespace {

std::string short_names() {
  std::string names;
  for (const Traits& format : type_table) names += text(names.empty() ? "" : ", ", format.names[0]);
  return names;
}

const Traits& checked_traits(Type type) {
  if (!is_known(type)) {
    fail("type number ", static_cast<int>(type), " is unknown; use one of ", short_names());
  }
  return traits(type);
}

}  // namespace

std::string_view name_of(Type type) { return checked_traits(type).names[0]; }

int bits_of(Type type) { return checked_traits(type).bits; }

bool is_integer(Type type) { return checked_traits(type).is_integer(); }

std::optional<Type> find_type(std::string_view name) noexcept {
  for (std::size_t index = 0; index < type_table.size(); ++index) {
    for (const std::string_view spelling : type_table[index].names) {
      if (spells(name, spelling)) return static_cast<Type>(index);
    }
  }
  return std::nullopt;
}

Type parse_type(std::string_view name) {
  if (const std::optional<Type> type = find_type(name)) return *type;
  fail("type '", name, "' is not supported; use one of ", short_names());
}

std::string_view remedy_for_type(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (has("complex")) {
    return "multiply its real and imaginary parts as separate real arrays, since "
           "(p + qi)(r + si) = (pr - qs) + (ps + qr)i";
  }
  if (has("qint") || has("quint"))
    return "call its dequantize(), or give its int_repr() and scales";
  if (has("int") || has("bool")) {
    return "convert it to float64, which holds whole numbers up to 2^53, or to int8 or uint8 if "
           "its values fit";
  }
  return "convert it to float32 or float64";
}

}  // namespace tilemul
