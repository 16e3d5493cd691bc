// Saving a `Packed`, and checking and mapping a saved one.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "api/packed_state.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "format/matrix.hpp"
#include "problem/quantization.hpp"

namespace tilemul {
namespace {

std::uint64_t checksum_of(PackedHeader header) {
  header.header_checksum = 0;
  return checksum(std::as_bytes(std::span(&header, 1)));
}

PackedHeader read_header(std::span<const std::byte> bytes) {
  if (!bytes.empty() && !Packed::recognises(bytes))
    fail("it is not a packed file; make one with pack");
  PackedHeader header{};
  std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof header)),
                    reinterpret_cast<std::byte*>(&header));
  if (header.version > packed_version) {
    fail("it is packed in format version ", header.version,
         ", but this release of tilemul reads up to ", packed_version,
         "; upgrade tilemul, or pack it again");
  }
  if (bytes.size() < sizeof header) {
    fail("it is cut off: it ends at byte ", bytes.size(),
         ", inside its header; copy or pack it again");
  }
  if (header.version == 0 || header.header_checksum != checksum_of(header)) {
    fail("it is damaged: its header does not match its checksum; copy or pack it again");
  }
  try {
    const PackedViews views = views_of(header.contents, nullptr);
    require_valid(views.codes, views.quantization);
    const Dims& shape = views.codes.shape();
    if (std::cmp_not_equal(views.payload_bytes, header.payload_bytes) ||
        views.quantization.block.rows > std::max<Index>(shape[shape.rank() - 2], 1) ||
        views.quantization.block.columns > std::max<Index>(shape[shape.rank() - 1], 1)) {
      fail("its sizes disagree");
    }
  } catch (const Error& error) {
    fail("it is damaged: its header makes no sense (", error.what(), ")");
  }
  return header;
}

}  // namespace

bool Packed::recognises(std::span<const std::byte> bytes) noexcept {
  const std::size_t count = std::min(bytes.size(), packed_magic.size());
  return count > 0 && std::memcmp(bytes.data(), packed_magic.data(), count) == 0;
}

Packed Packed::from_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                          Verify verify) {
  const PackedHeader header = read_header(bytes);
  const std::span<const std::byte> payload = bytes.subspan(sizeof header);
  if (payload.size() != header.payload_bytes) {
    fail(payload.size() < header.payload_bytes ? "it is cut off" : "it is damaged", ": it has ",
         bytes.size(), " bytes, but should have ", sizeof header + header.payload_bytes,
         "; copy or pack it again");
  }
  if (verify == Verify::everything && checksum(payload) != header.payload_checksum) {
    fail("it is damaged: its data does not match its checksum; copy or pack it again");
  }
  const Packed packed(std::make_shared<const State>(payload.data(), std::move(owner)));
  return header.transposed != 0 ? packed.transposed() : packed;
}

Packed Packed::load(const std::filesystem::path& path, Verify verify) {
  return naming(path, [&] {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file.is_open() || fstat(file.number(), &status) != 0) fail_with_errno("open it");
    if (!S_ISREG(status.st_mode)) fail("it is not a regular file, so it cannot be mapped");
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size == 0) return from_bytes({}, nullptr, verify);
    const FileContents contents = file.map(size);
    return from_bytes(contents.bytes, contents.storage, verify);
  });
}

std::size_t Packed::file_bytes() const noexcept { return sizeof(PackedHeader) + size_bytes(); }

void Packed::write(const std::function<void(std::span<const std::byte>)>& sink) const {
  if (!device().is_cpu()) {
    to(Device::cpu()).write(sink);
    return;
  }
  const std::span payload(static_cast<const std::byte*>(data()), size_bytes());
  PackedHeader header{.magic = packed_magic,
                      .version = packed_version,
                      .transposed = view_.layout() == Layout::row_panels ? 1U : 0U,
                      .header_checksum = 0,
                      .payload_checksum = checksum(payload),
                      .payload_bytes = payload.size(),
                      .unused = {},
                      .contents = contents_before(data())};
  header.header_checksum = checksum_of(header);
  sink(std::as_bytes(std::span(&header, 1)));
  sink(payload);
}

void Packed::save(const std::filesystem::path& path) const {
  naming(path, [&] {
    struct stat old{};
    if (stat(path.c_str(), &old) == 0 ? !S_ISREG(old.st_mode) : errno != ENOENT)
      fail("it is not the name of a regular file; for anything else use write");
    Draft draft(path);
    write([&](std::span<const std::byte> bytes) { draft.file().write(bytes); });
    draft.commit();
  });
}

}  // namespace tilemul
