#pragma once
#include <cstdlib>
#include "base/arithmetic.hpp"
#ifdef TUNING
#define tune(name, value)                   \
  ([&]() -> Index {                         \
    const char* s = std::getenv(name);      \
    return s ? std::atol(s) : Index(value); \
  }())
#else
#define tune(name, value) Index(value)
#endif
