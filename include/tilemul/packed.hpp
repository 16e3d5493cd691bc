// Constant operands, rearranged once into the order in which the kernels read them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include "tilemul/device.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/options.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

/// How much of a packed file is compared with its checksums when it is opened.
enum class Verify : std::uint8_t { everything, header };

/// Which operand of a later product.
enum class PackAs : std::uint8_t { left, right };

/// An immutable copy of a matrix or a batch, in its own type, with its scales and zero points.
/// Copies share the storage. It can be passed wherever an operand's view is expected.
class TILEMUL_API Packed {
 public:
  /// The same as `pack(b, executor)`.
  explicit Packed(const ConstView& b, Executor* executor = nullptr);

  /// Maps a file that `save` wrote, on any machine. Throws if it is damaged, cut off or newer.
  [[nodiscard]] static Packed load(const std::filesystem::path& path,
                                   Verify verify = Verify::everything);
  /// The same for a file's bytes, which are not copied. They must live as long as `owner` does.
  [[nodiscard]] static Packed from_bytes(std::span<const std::byte> bytes,
                                         std::shared_ptr<const void> owner,
                                         Verify verify = Verify::everything);
  /// Whether these bytes start as a packed file does.
  [[nodiscard]] static bool recognises(std::span<const std::byte> bytes) noexcept;

  /// Replaces the file whole or not at all.
  void save(const std::filesystem::path& path) const;
  /// Hands the file's bytes to `sink`, in a few pieces.
  void write(const std::function<void(std::span<const std::byte>)>& sink) const;

  /// The same as `pack_product`.
  [[nodiscard]] static Packed of_product(const ConstView& a, const ConstView& b, Type type,
                                         PackAs as, const Options& options);

  [[nodiscard]] Type type() const noexcept { return view_.type(); }
  [[nodiscard]] const Dims& shape() const noexcept { return view_.shape(); }
  /// The pointer that `Plan::run` takes for this operand.
  [[nodiscard]] const void* data() const noexcept { return view_.data(); }
  /// The codes, scales and zero points together.
  [[nodiscard]] std::size_t size_bytes() const noexcept;
  /// What `save` and `write` produce: those and a header.
  [[nodiscard]] std::size_t file_bytes() const noexcept;

  /// The last two axes exchanged; nothing is copied.
  [[nodiscard]] Packed transposed() const;

  /// A copy in that device's memory, or this operand if it is there already. For OpenCL, `stream`
  /// chooses the context.
  [[nodiscard]] Packed to(Device device, void* stream = nullptr) const;
  [[nodiscard]] Device device() const noexcept;

  operator const ConstView&() const noexcept { return view_; }

 private:
  struct State;
  explicit Packed(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
  ConstView view_;
};

/// Packs `b`, of shape [..., K, N], as a right operand.
/// A packed left operand is `pack(a.transposed()).transposed()`.
inline Packed pack(const ConstView& b, Executor* executor = nullptr) { return Packed(b, executor); }

/// The result of `matmul`, of `type`, packed in the memory of `options.device`. OpenCL writes the
/// panels directly, and only queues the product; other devices pack a temporary C.
inline Packed pack_product(const ConstView& a, const ConstView& b, Type type, PackAs as,
                           const Options& options = {}) {
  return Packed::of_product(a, b, type, as, options);
}

}  // namespace tilemul
