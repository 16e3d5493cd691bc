// Fuzzes the reader of .npz archives, and the writer that keeps their other members.
#include "io/npz.hpp"

#include <algorithm>

#include "fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  const io::InputFile file = fuzz::file_of(data, size);
  if (!io::is_zip(file)) return 0;
  fuzz::accepting_refusal([&] { fuzz::use(io::read_npz(file), data[size - 1]); });

  std::vector<std::byte> written;
  const auto write_at = [&](std::uint64_t offset, io::Bytes bytes) {
    written.resize(std::max(written.size(), offset + bytes.size()));
    std::ranges::copy(bytes, std::span(written).subspan(offset).begin());
  };
  try {
    io::write_npz(file, {{"w", io::OwnedArray(Type::f16, {3})}}, size % 2 == 0, write_at);
  } catch (const Error&) {
    return 0;
  }
  // What was written must open.
  io::tensor_named(io::read_npz({{nullptr, written}}), "w");
  return 0;
}
