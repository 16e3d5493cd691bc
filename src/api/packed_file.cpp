// Saving a `Packed`, and checking and mapping a saved one.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "api/packed_state.hpp"
#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "format/matrix.hpp"
#include "problem/quantization.hpp"

namespace tilemul {
namespace {

template <class Action>
auto naming(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(path.string(), ": ", error.what());
  }
}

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

void write_all(int file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write");
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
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
    void* const mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (mapping == MAP_FAILED) fail_with_errno("map it");
    return from_bytes({static_cast<const std::byte*>(mapping), size},
                      {mapping, [size](void* start) { munmap(start, size); }}, verify);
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
    // A link is followed, and a file that is mapped, even by this operand, keeps its old bytes.
    std::error_code error;
    const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
    struct stat old{};
    const bool replaces = stat(target.c_str(), &old) == 0;
    if (error || path.empty() || (replaces && !S_ISREG(old.st_mode))) {
      fail("it is not the name of a regular file; for anything else use write");
    }
    static constinit std::atomic<unsigned> drafts = 0;
    const std::filesystem::path draft =
        target.parent_path() / text(".tilemul-", getpid(), "-", drafts++);
    const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file.is_open()) fail_with_errno("create a file beside it");
    try {
      if (replaces) fchmod(file.number(), old.st_mode & 0777U);
      write([&](std::span<const std::byte> bytes) { write_all(file.number(), bytes); });
      if (fsync(file.number()) != 0) fail_with_errno("write");
      if (rename(draft.c_str(), target.c_str()) != 0) fail_with_errno("replace it");
    } catch (...) {
      unlink(draft.c_str());
      throw;
    }
  });
}

}  // namespace tilemul
