// Fuzzes the reader of packed files, as they are and with their sizes and checksum made to agree.
#include <cstring>

#include "format/packed_format.hpp"
#include "fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  const io::Bytes given = fuzz::file_of(data, size).bytes;
  fuzz::accepting_refusal([&] { fuzz::use(Packed::from_bytes(given, nullptr)); });
  if (size < sizeof(PackedHeader)) return 0;
  fuzz::accepting_refusal([&] {
    PackedHeader header{};
    std::memcpy(&header, data, sizeof header);
    header.payload_bytes = views_of(header.contents, nullptr).payload_bytes;
    if (header.payload_bytes > mebibyte) return;
    header.header_checksum = 0;
    header.header_checksum = checksum(std::as_bytes(std::span(&header, 1)));
    std::vector<std::byte> mended(sizeof header + header.payload_bytes);
    std::memcpy(mended.data(), data, std::min(size, mended.size()));
    std::memcpy(mended.data(), &header, sizeof header);
    fuzz::use(Packed::from_bytes(mended, nullptr, Verify::header));
  });
  return 0;
}
