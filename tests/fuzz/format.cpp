// Fuzzes the recognition of a file by its contents, and the messages about those that are foreign.
#include "fuzz.hpp"
#include "io/file_format.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  const io::InputFile file = fuzz::file_of(data, size);
  for (const char* name : {"x", "x.bin", "x.csv", "x.safetensors", "x.index.json"})
    fuzz::accepting_refusal([&] { io::format_of_input(file, {name, ""}); });
  return 0;
}
