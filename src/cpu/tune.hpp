#pragma once
#include <cstdlib>
#include "base/arithmetic.hpp"
#ifdef TUNING
#define tune(name, value) ([]() -> const char* { static const char* s = std::getenv(name); return s; }() ? [] { static const Index v = std::atol(std::getenv(name)); return v; }() : Index(value))
#else
#define tune(name, value) Index(value)
#endif
