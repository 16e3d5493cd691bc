// Fuzzes the reader of safetensors files, and the writer that keeps their other tensors.
#include "io/safetensors.hpp"

#include "fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  const io::InputFile file = fuzz::file_of(data, size);
  if (!io::is_safetensors(file)) return 0;
  fuzz::accepting_refusal([&] { fuzz::use(io::read_safetensors(file), data[size - 1]); });

  const io::OwnedArray added(Type::f16, {3});
  std::string written;
  fuzz::accepting_refusal([&] {
    const io::SafetensorsParts parts = io::compose_safetensors(file, {{"new", added}});
    written = parts.header;
    for (const io::Bytes block : parts.blocks)
      written.append(reinterpret_cast<const char*>(block.data()), block.size());
  });
  // What was written must open.
  if (!written.empty())
    io::tensor_named(io::read_safetensors({{nullptr, std::as_bytes(std::span(written))}}), "new");
  return 0;
}
