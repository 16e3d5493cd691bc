// The tests' main: a fixed seed, and no settings from the environment.
#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread exists yet
  setenv("RC_PARAMS", "seed=20240229 max_success=200", /*overwrite=*/0);
  for (const char* name : {"TILEMUL_NUM_THREADS", "OMP_NUM_THREADS", "TILEMUL_DETERMINISM"}) {
    unsetenv(name);
  }
  // NOLINTEND(concurrency-mt-unsafe)
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
