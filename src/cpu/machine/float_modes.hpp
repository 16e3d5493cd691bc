// Round to nearest with subnormals kept and no traps, whatever modes the thread had.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace tilemul::cpu {

/// Sets the default modes for its lifetime. It costs one register read when they are already set.
class DefaultFloatModes {
 public:
  DefaultFloatModes() {
    if (differ(found_)) [[unlikely]]
      write(standard);
  }
  ~DefaultFloatModes() {
    if (differ(found_)) [[unlikely]]
      write(found_);
  }
  DefaultFloatModes(DefaultFloatModes&&) = delete;

  [[nodiscard]] static bool are_set() { return !differ(read()); }

 private:
#ifdef __x86_64__
  using Modes = unsigned;
  static constexpr Modes standard = _MM_MASK_MASK;
  static Modes read() { return _mm_getcsr(); }
  static void write(Modes modes) { _mm_setcsr(modes); }
  static bool differ(Modes modes) { return (modes & ~Modes{_MM_EXCEPT_MASK}) != standard; }
#elif defined(__aarch64__)
  using Modes = std::uint64_t;
  static constexpr Modes standard = 0;
  static Modes read() {
    Modes modes = 0;
    asm volatile("mrs %0, fpcr" : "=r"(modes));
    return modes;
  }
  static void write(Modes modes) { asm volatile("msr fpcr, %0" : : "r"(modes) : "memory"); }
  static bool differ(Modes modes) { return modes != standard; }
#else
  using Modes = int;
  static constexpr Modes standard = FE_TONEAREST;
  static Modes read() { return std::fegetround(); }
  static void write(Modes modes) { std::fesetround(modes); }
  static bool differ(Modes modes) { return modes != standard; }
#endif

  Modes found_ = read();
};

}  // namespace tilemul::cpu
