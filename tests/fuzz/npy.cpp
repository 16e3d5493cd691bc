// Fuzzes the reader of .npy files. The last byte also chooses the stated type.
#include "io/npy.hpp"

#include "fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  const io::InputFile file = fuzz::file_of(data, size);
  if (!io::is_npy(file)) return 0;
  fuzz::accepting_refusal([&] { fuzz::use(io::read_npy(file), data[size - 1]); });
  return 0;
}
