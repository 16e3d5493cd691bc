// Zip archives, through libzip. It reads from memory, and writes through a function.
#include "io/zip.hpp"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <exception>

namespace tilemul::io {
namespace {

/// What libzip takes for a file: it reads the old archive, and writes the new one elsewhere.
class Channel {
 public:
  Channel(Bytes old, WriteAt write_at) : old_(old), write_at_(std::move(write_at)) {
    zip_error_init(&error_);
  }

  static zip_int64_t serve(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Channel& channel = *static_cast<Channel*>(self);
    try {
      return channel.answer(data, size, command);
    } catch (...) {
      channel.failure_ = std::current_exception();
      zip_error_set(&channel.error_, ZIP_ER_WRITE, 0);
      return -1;
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  zip_int64_t answer(void* data, zip_uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = old_.size();
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_OPEN:
        return read_place_ = 0;
      case ZIP_SOURCE_READ: {
        const Bytes part = old_.subspan(read_place_, std::min(size, old_.size() - read_place_));
        std::ranges::copy(part, static_cast<std::byte*>(data));
        read_place_ += std::ssize(part);
        return std::ssize(part);
      }
      case ZIP_SOURCE_WRITE:
        write_at_(write_place_, {static_cast<const std::byte*>(data), size});
        write_place_ += static_cast<zip_int64_t>(size);
        written_ = std::max<std::uint64_t>(written_, write_place_);
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_SEEK:
        return seek(read_place_, old_.size(), data, size);
      case ZIP_SOURCE_SEEK_WRITE:
        return seek(write_place_, written_, data, size);
      case ZIP_SOURCE_TELL:
        return read_place_;
      case ZIP_SOURCE_TELL_WRITE:
        return write_place_;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, size);
      default:
        // Beginning, committing and rolling back are for whoever owns the file.
        return 0;
    }
  }

  int seek(zip_int64_t& place, std::uint64_t end, void* request, zip_uint64_t size) {
    const zip_int64_t wanted = zip_source_seek_compute_offset(place, end, request, size, &error_);
    if (wanted < 0) return -1;
    place = wanted;
    return 0;
  }

  Bytes old_;
  WriteAt write_at_;
  zip_int64_t read_place_ = 0;
  zip_int64_t write_place_ = 0;
  std::uint64_t written_ = 0;
  zip_error_t error_{};
  std::exception_ptr failure_;
};

[[noreturn]] void refuse_zip(std::string_view problem, zip_error_t* error) {
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) throw std::bad_alloc();
  refuse("{} ({})", problem, zip_error_strerror(error));
}

using OpenZip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

OpenZip open_zip(const std::function<zip_source_t*(zip_error_t*)>& make_source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> message(&error, zip_error_fini);
  zip_source_t* const source = make_source(&error);
  zip_t* const archive = source == nullptr ? nullptr : zip_open_from_source(source, flags, &error);
  if (archive != nullptr) return {archive, zip_discard};
  zip_source_free(source);
  refuse_zip("it is an archive that is cut off or damaged, so its list of contents cannot be read",
             &error);
}

zip_stat_t status_of(zip_t* archive, std::size_t index) {
  zip_stat_t status;
  if (zip_stat_index(archive, index, 0, &status) != 0)
    refuse_zip("its list of contents is damaged", zip_get_error(archive));
  return status;
}

bool add_member(zip_t* archive, const NewZipMember& member) {
  std::vector<zip_buffer_fragment_t> fragments;
  for (const Bytes part : member.parts) {
    // libzip only reads it.
    auto* const data = reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(part.data()));
    if (!part.empty()) fragments.push_back({data, part.size()});
  }
  zip_source_t* const source =
      zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  if (source == nullptr) return false;
  zip_int64_t index = -1;
  if (!member.replaces) {
    index = zip_file_add(archive, member.name.c_str(), source, ZIP_FL_ENC_UTF_8);
  } else if (zip_file_replace(archive, *member.replaces, source, 0) == 0) {
    index = static_cast<zip_int64_t>(*member.replaces);
  }
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  // NumPy's level and date: zlib's default, and 1 January 1980.
  constexpr int level = 6;
  constexpr zip_uint16_t date = (1U << 5U) | 1U;
  const int method = member.is_compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  return zip_set_file_compression(archive, index, method, member.is_compressed ? level : 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, date, 0) == 0;
}

}  // namespace

bool is_zip(const InputFile& file) {
  // The second starts an archive with no members.
  return file.text().starts_with("PK\x03\x04") || file.text().starts_with("PK\x05\x06");
}

ZipArchive::ZipArchive(InputFile file)
    : file_(std::move(file)),
      archive_(open_zip(
          [&](zip_error_t* error) {
            return zip_source_buffer_create(file_.bytes.data(), file_.bytes.size(), 0, error);
          },
          ZIP_RDONLY)) {
  const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
  for (zip_int64_t index = 0; index < count; ++index) {
    const zip_stat_t status = status_of(archive_.get(), index);
    members_.push_back({status.name, status.comp_method != ZIP_CM_STORE});
  }
}

InputFile ZipArchive::extract(std::size_t index) const {
  const zip_stat_t status = status_of(archive_.get(), index);
  const std::string damaged = fmt::format("member '{}' is damaged", status.name);
  // Deflate shrinks nothing more than 1,032 times, and bzip2 nothing more than 46 million.
  const std::uint64_t best_ratio = status.comp_method <= ZIP_CM_DEFLATE ? 1'100 : 50'000'000;
  if (status.comp_size > file_.bytes.size() || status.size / best_ratio > status.comp_size)
    refuse("{}: it claims {} bytes", damaged, status.size);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!member) {
    refuse_zip(fmt::format("member '{}' cannot be read", status.name),
               zip_get_error(archive_.get()));
  }
  // libzip compares the checksum only when it is asked for a byte past the end.
  const OwnedArray copy(Type::u8, {status.size + 1});
  std::size_t size = 0;
  for (zip_int64_t got = 1; got > 0 && size <= status.size; size += got) {
    const std::span<std::byte> rest = copy.bytes().subspan(size);
    got = zip_fread(member.get(), rest.data(), std::min<std::size_t>(rest.size(), 1U << 30U));
    if (got < 0) refuse_zip(damaged, zip_file_get_error(member.get()));
  }
  if (size != status.size)
    refuse("{}: it does not have the {} bytes it claims", damaged, status.size);
  return {{copy.shared().storage, copy.bytes().first(size)}};
}

void write_zip(Bytes existing, const std::vector<NewZipMember>& added, const WriteAt& write_at) {
  Channel channel(existing, write_at);
  OpenZip archive = open_zip(
      [&](zip_error_t* error) {
        return zip_source_function_create(Channel::serve, &channel, error);
      },
      existing.empty() ? ZIP_TRUNCATE : 0);
  for (const NewZipMember& member : added) {
    if (!add_member(archive.get(), member))
      refuse_zip(fmt::format("cannot add '{}' to it", member.name), zip_get_error(archive.get()));
  }
  if (zip_close(archive.get()) != 0) {
    channel.rethrow_failure();
    refuse_zip("it is damaged, so its other members cannot be kept", zip_get_error(archive.get()));
  }
  // Closing freed it.
  [[maybe_unused]] const zip_t* const freed = archive.release();
}

}  // namespace tilemul::io
