// The contents of a file, mapped rather than copied.
#include "io/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <vector>

namespace tilemul::io {
namespace {

InputFile read_to_end(const Descriptor& file) {
  constexpr std::size_t block = std::size_t{1} << 16U;
  const auto contents = std::make_shared<std::vector<std::byte>>();
  for (std::size_t size = 0;;) {
    contents->resize(size + block);
    const ssize_t got = read(file.number(), contents->data() + size, block);
    if (got < 0 && errno != EINTR) fail_with_errno("read it");
    if (got == 0) return {{contents, Bytes(*contents).first(size)}};
    if (got > 0) size += static_cast<std::size_t>(got);
  }
}

InputFile contents_of(const Descriptor& file) {
  struct stat status{};
  if (!file.is_open() || fstat(file.number(), &status) != 0) fail_with_errno("open it");
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(file.number(), 0, SEEK_CUR) != 0)
    return read_to_end(file);
  return {file.map(static_cast<std::size_t>(status.st_size))};
}

}  // namespace

std::uint64_t InputFile::number_at(std::size_t offset, std::size_t count) const {
  std::uint64_t number = 0;
  while (count-- > 0)
    number = (number << 8U) | std::to_integer<std::uint64_t>(bytes[offset + count]);
  return number;
}

InputFile read_file(const std::filesystem::path& path) {
  if (path != "-") return contents_of(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  static const InputFile standard_input =
      contents_of(Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)));
  return standard_input;
}

}  // namespace tilemul::io
