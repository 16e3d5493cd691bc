// Random products on the CPU, under GoogleTest.
#pragma once

#include "support/drawer.hpp"
#include "support/product.hpp"

namespace tilemul::test {

/// Threads, schedule and executor, none of which may change a result.
inline void draw_scheduling(Random& random, Options& options, Executor& other) {
  // On FMA and integer kernels `invariant` is the same code, and on the others it has other bits.
  options.determinism = Determinism::portable;
  options.schedule = one_of(random, {Schedule::automatic, Schedule::data_parallel,
                                     Schedule::split_k, Schedule::stream_k});
  options.threads = static_cast<int>(between(random, 1, one_of<Index>(random, {1, 3, 8, 132})));
  options.executor = one_in(random, 2) ? &other : nullptr;
}

/// This machine's, or tiny ones, which give small products many blocks and tiles.
inline cpu::Caches any_caches(Random& random) {
  return one_in(random, 2) ? cpu::machine().caches : cpu::Caches{2 * kibibyte, 64 * kibibyte};
}

/// `first_wrong_product`, as an assertion.
inline testing::AssertionResult for_random_products(
    int per_round, const std::function<std::string(Random&)>& check) {
  const std::string wrong = first_wrong_product(per_round, check);
  return wrong.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << wrong;
}

}  // namespace tilemul::test
