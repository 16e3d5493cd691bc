// Fuzzes the reader of a checkpoint's index, whose shards are the files of the current folder.
#include "fuzz.hpp"
#include "io/checkpoint.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  fuzz::accepting_refusal([&] { fuzz::use(io::read_index(fuzz::file_of(data, size), "."), 0); });
  return 0;
}
