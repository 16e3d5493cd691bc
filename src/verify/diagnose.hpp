// Naming the bug behind a result's errors, by planting known ones in a sample of its elements.
#pragma once

#include <span>
#include <string>

#include "verify/bound.hpp"

namespace tilemul::verify {

struct Diagnosis {
  Cause cause = Cause::none;
  std::string evidence;
  /// Whether the bug gave the same wrong numbers, and not just errors of their size.
  bool reproduces = false;
};

/// An element that is further from the exact product than rounding usually leaves one.
struct Suspect {
  Position position;
  double result;
};

struct Symptoms {
  std::span<const Suspect> suspects;
  /// Whether most tiles have unusual errors.
  bool everywhere;
  /// Whether all are within the bound nonetheless.
  bool passed;
};

/// `progress` hears 1 now and then, so that it can still stop the search.
Diagnosis diagnose(const Job& job, const Bound& bound, const Symptoms& symptoms,
                   const Progress& progress);

}  // namespace tilemul::verify
