// Naming the bug behind a result's errors, by planting known ones in a sample of its elements.
#pragma once

#include <span>
#include <string>

#include "verify/bound.hpp"

namespace tilemul::verify {

struct Diagnosis {
  Cause cause = Cause::none;
  std::string evidence;
};

/// An element that is further from the exact product than rounding usually leaves one.
struct Suspect {
  Position position;
  double result;
};

struct Symptoms {
  std::span<const Suspect> suspects;
  /// The share of all elements that are as far off.
  double spread;
  /// Whether all are within the bound nonetheless.
  bool passed;
};

Diagnosis diagnose(const Job& job, const Bound& bound, const Symptoms& symptoms);

}  // namespace tilemul::verify
