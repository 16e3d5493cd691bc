// The names of the options' values.
#include <array>
#include <string>

#include "base/text.hpp"
#include "tilemul/options.hpp"

namespace tilemul {
namespace {

template <class Enum, std::size_t Count>
struct Names {
  struct Entry {
    std::string_view name;
    Enum value;
  };

  std::string_view option;
  std::array<Entry, Count> entries;

  [[nodiscard]] std::string_view name(Enum value) const {
    for (const Entry& entry : entries) {
      if (entry.value == value) return entry.name;
    }
    refuse(std::to_string(static_cast<int>(value)));
  }

  [[nodiscard]] Enum parse(std::string_view given) const {
    for (const Entry& entry : entries) {
      if (spells(given, entry.name)) return entry.value;
    }
    refuse(given);
  }

  [[noreturn]] void refuse(std::string_view given) const {
    std::string choices;
    for (const Entry& entry : entries) choices += text(choices.empty() ? "" : ", ", entry.name);
    fail(option, " '", given, "' is unknown; use one of ", choices);
  }
};

constexpr Names<Precision, 4> precisions{"precision",
                                         {{{"full", Precision::full},
                                           {"tf32", Precision::tf32},
                                           {"hf32", Precision::hf32},
                                           {"int8", Precision::int8}}}};

constexpr Names<Determinism, 3> determinisms{"determinism",
                                             {{{"repeatable", Determinism::repeatable},
                                               {"invariant", Determinism::invariant},
                                               {"portable", Determinism::portable}}}};

constexpr Names<Schedule, 4> schedules{"schedule",
                                       {{{"auto", Schedule::automatic},
                                         {"data_parallel", Schedule::data_parallel},
                                         {"split_k", Schedule::split_k},
                                         {"stream_k", Schedule::stream_k}}}};

}  // namespace

std::string_view name_of(Precision precision) { return precisions.name(precision); }
std::string_view name_of(Determinism determinism) { return determinisms.name(determinism); }
std::string_view name_of(Schedule schedule) { return schedules.name(schedule); }

Precision parse_precision(std::string_view name) { return precisions.parse(name); }
Determinism parse_determinism(std::string_view name) { return determinisms.parse(name); }
Schedule parse_schedule(std::string_view name) { return schedules.parse(name); }

}  // namespace tilemul
