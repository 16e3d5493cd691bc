// Tensors for tests.
#include "support/tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>
#include <numeric>

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "format/scalar.hpp"
#include "reference/reference.hpp"
#include "tilemul/convert.hpp"

namespace tilemul::test {
namespace {

View arrange(void* data, Type type, const Dims& shape, const Dims& strides) {
  const ConstView whole_bytes(nullptr, is_narrow(type) ? Type::u8 : type, shape);
  return {data, type, shape,
          ByteStrides(strides.rank() == 0 ? whole_bytes.byte_strides() : strides)};
}

}  // namespace

Arrangement column_major(Type type, const Dims& shape) {
  if (is_narrow(type)) type = Type::u8;
  const ConstView transposed = ConstView(nullptr, type, shape).transposed();
  return {ConstView(nullptr, type, transposed.shape()).transposed().byte_strides()};
}

Arrangement any_arrangement(Random& random, Type type, const Dims& shape, bool is_output) {
  std::vector<int> innermost_first(shape.rank());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (shape.rank() >= 2 && one_in(random, is_output ? 4 : 2)) {
    std::swap(innermost_first[0], innermost_first[1]);
  }
  if (one_in(random, 6)) std::ranges::shuffle(innermost_first, random);
  Arrangement arrangement{.strides = shape,
                          .guard = one_of(random, {Guard::after, Guard::before}),
                          .misalignment = one_in(random, 4) ? between(random, 1, 7) : 0};
  Index stride = size_of(type);
  if (one_in(random, 10)) stride += one_of<Index>(random, {1, size_of(type)});
  for (const int axis : innermost_first) {
    arrangement.strides[axis] = one_in(random, 10) ? -stride : stride;
    if (!is_output && one_in(random, 25)) arrangement.strides[axis] = 0;
    stride *= std::max<Index>(shape[axis], 1);
    if (one_in(random, 4))
      stride += between(random, 1, 9) * one_of<Index>(random, {1, size_of(type)});
  }
  return arrangement;
}

Tensor::Tensor(Type type, const Dims& shape, const Arrangement& arrangement)
    : arrangement_(arrangement), view_(arrange(nullptr, type, shape, arrangement.strides)) {
  const Range extent = extent_of(view_);
  const Index page = sysconf(_SC_PAGESIZE);
  const Index usable = round_up(extent.size() + arrangement.misalignment, page);
  const Index total = usable + (2 * page);
  void* const mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(static_cast<std::byte*>(mapping),
                 [total](std::byte* start) { munmap(start, total); });
  bytes_ = {mapping_.get() + page, static_cast<std::size_t>(usable)};
  mprotect(bytes_.data(), bytes_.size(), PROT_READ | PROT_WRITE);
  std::memset(bytes_.data(), 0xFF, bytes_.size());
  const Index start = arrangement.guard == Guard::before
                          ? arrangement.misalignment
                          : usable - extent.size() - arrangement.misalignment;
  view_ = arrange(bytes_.data() + start - extent.begin, type, shape, arrangement.strides);
}

void Tensor::for_each_element(const std::function<void(std::byte*)>& visit) const {
  const auto walk = [&](const auto& self, int axis, std::byte* at) -> void {
    if (axis == view_.rank()) {
      visit(at);
      return;
    }
    for (Index index = 0; index < view_.shape()[axis]; ++index) {
      self(self, axis + 1, at + (index * view_.byte_strides()[axis]));
    }
  };
  walk(walk, 0, static_cast<std::byte*>(view_.data()));
}

const Tensor& Tensor::fill(const std::function<double(Index)>& value) const {
  Index position = 0;
  for_each_element([&](std::byte* at) { store_element(view_.type(), at, value(position++)); });
  return *this;
}

const Tensor& Tensor::fill(double value) const {
  std::array<std::byte, sizeof(double)> encoded{};
  store_element(view_.type(), encoded.data(), value);
  for_each_element([&](std::byte* at) { std::memcpy(at, encoded.data(), size_of(view_.type())); });
  return *this;
}

const Tensor& Tensor::fill(std::initializer_list<double> values) const {
  return fill([&](Index position) { return values.begin()[position]; });
}

const Tensor& Tensor::randomize(Random& random) const {
  if (const Traits& format = traits(view_.type()); format.is_integer()) {
    const auto bound = [](double limit) {
      return static_cast<Index>(std::clamp(limit, -1e5, 1e5));
    };
    return fill([&](Index) {
      return real(between(random, bound(format.lowest()), bound(format.largest)));
    });
  }
  const double reach = is_narrow(view_.type()) ? 6 : 1;
  return fill([&](Index) {
    const auto bits = static_cast<std::int64_t>(random());
    return reach * static_cast<double>(bits) * 0x1p-63 / static_cast<double>(1 << (bits & 3));
  });
}

std::vector<double> Tensor::values() const {
  std::vector<double> values;
  for_each_element([&](std::byte* at) { values.push_back(load_element(view_.type(), at)); });
  return values;
}

Tensor Tensor::clone() const {
  Tensor copy(view_.type(), view_.shape(), arrangement_);
  std::ranges::copy(bytes_, copy.bytes_.begin());
  return copy;
}

std::string Tensor::difference_from(const Tensor& expected) const {
  if (std::ranges::equal(bytes_, expected.bytes_)) return "";
  const std::vector<double> got = values();
  const std::vector<double> wanted = expected.values();
  for (std::size_t at = 0; at < got.size(); ++at) {
    if (got[at] != wanted[at] && !(std::isnan(got[at]) && std::isnan(wanted[at]))) {
      return text(std::setprecision(17), "element ", at, " is ", got[at], ", not ", wanted[at]);
    }
  }
  const bool same_padding =
      std::ranges::equal(clone().fill(0).bytes_, expected.clone().fill(0).bytes_);
  return same_padding ? "" : "bytes between the elements were written";
}

std::vector<double> values_of(const ConstView& view) {
  const Tensor values(Type::f64, view.shape());
  convert(view, values);
  return values.values();
}

Tensor expected_product(const ConstView& a, const ConstView& b, const Tensor& c,
                        const Options& options) {
  Tensor expected = c.clone();
  reference::matmul(a, b, expected, options);
  return expected;
}

}  // namespace tilemul::test
