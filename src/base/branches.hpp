// A hint for the few paths where a taken branch is a good part of a tiny product's time.
#pragma once

namespace tilemul {

/// `[[likely]]` for one term of a condition.
[[gnu::always_inline]] constexpr bool usually(bool condition) {
  return __builtin_expect_with_probability(static_cast<long>(condition), 1, 0.999) != 0;
}

}  // namespace tilemul
