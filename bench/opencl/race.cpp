// The OpenCL back end against CLBlast, on one queue and the same buffers. Usage: opencl_race
// [opencl:N]
#include <random>
#include <tilemul/tilemul.hpp>

#include "compare.hpp"
#include "opencl/bindings.hpp"

// It must follow the bindings, which choose the version of OpenCL.
#include <clblast_c.h>

namespace {

using tilemul::Type;
using Index = std::int64_t;

struct Case {
  Index m;
  Index n;
  Index k;
  /// A letter for each operand: n as it is stored, t transposed.
  std::string_view layout;

  [[nodiscard]] std::string name() const { return tilemul::text(m, "×", n, "×", k, " ", layout); }
};

/// 1024³, and the deep group of bench/cases.csv.
constexpr std::array cases{Case{1024, 1024, 1024, "nn"}, Case{16, 16, 262'144, "nt"},
                           Case{16, 16, 262'144, "tn"},  Case{64, 64, 65'536, "nn"},
                           Case{35, 35, 100'000, "tn"},  Case{128, 128, 32'768, "nt"}};

/// The device that tilemul gives this index to.
cl::Device device_at(int index) {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      const cl::CommandQueue queue(cl::Context(device), device);
      try {
        tilemul::synchronize(tilemul::Device::opencl(index), queue());
        return device;
      } catch (const tilemul::Error&) {
        continue;  // It is the queue of another device.
      }
    }
  }
  tilemul::fail("there is no opencl:", index);
}

class Matrix {
 public:
  Matrix(const cl::CommandQueue& queue, Type type, Index rows, Index columns,
         bool is_transposed = false)
      : buffer_(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE,
                tilemul::storage_bytes(type, {rows, columns})),
        memory_(tilemul::DeviceMemory::of_opencl(buffer_())),
        leading_(is_transposed ? rows : columns),
        view_(memory_.data(), type, {is_transposed ? columns : rows, leading_}) {
    // Every type holds these, and no sum of them rounds.
    std::vector<float> values(rows * columns);
    std::mt19937 random(static_cast<unsigned>(rows));
    for (float& value : values) value = static_cast<float>(random() % 7) - 3;
    std::vector<std::byte> codes(memory_.size_bytes());
    tilemul::convert(tilemul::view(values, view_.shape()), {codes.data(), type, view_.shape()});
    queue.enqueueWriteBuffer(buffer_, CL_TRUE, 0, codes.size(), codes.data());
    if (is_transposed) view_ = view_.transposed();
  }

  [[nodiscard]] cl_mem buffer() const { return buffer_(); }
  [[nodiscard]] std::size_t leading() const { return leading_; }
  [[nodiscard]] const tilemul::View& view() const { return view_; }
  [[nodiscard]] std::vector<float> floats(const cl::CommandQueue& queue) const {
    std::vector<float> values(memory_.size_bytes() / sizeof(float));
    queue.enqueueReadBuffer(buffer_, CL_TRUE, 0, memory_.size_bytes(), values.data());
    return values;
  }

 private:
  cl::Buffer buffer_;
  tilemul::DeviceMemory memory_;
  Index leading_;
  tilemul::View view_;
};

/// The seconds of CLBlast's f32, and of our f32, f16 and bf16.
std::vector<double> race(const Case& shape, cl::CommandQueue& queue) {
  const bool turns_a = shape.layout[0] == 't';
  const bool turns_b = shape.layout[1] == 't';
  std::vector<std::array<Matrix, 3>> ours;
  for (const Type type : {Type::f32, Type::f16, Type::bf16}) {
    ours.push_back({Matrix(queue, type, shape.m, shape.k, turns_a),
                    Matrix(queue, type, shape.k, shape.n, turns_b),
                    Matrix(queue, Type::f32, shape.m, shape.n)});
  }
  const Matrix theirs(queue, Type::f32, shape.m, shape.n);
  const auto turned = [](bool turns) { return turns ? CLBlastTransposeYes : CLBlastTransposeNo; };
  std::vector<bench::Call> calls{[&] {
    const auto& [a, b, c] = ours[0];
    const int status =
        CLBlastSgemm(CLBlastLayoutRowMajor, turned(turns_a), turned(turns_b), shape.m, shape.n,
                     shape.k, 1, a.buffer(), 0, a.leading(), b.buffer(), 0, b.leading(), 0,
                     theirs.buffer(), 0, shape.n, &queue(), nullptr);
    if (status != 0) tilemul::fail("CLBlast failed with status ", status);
    queue.finish();
  }};
  for (const std::array<Matrix, 3>& own : ours) {
    calls.emplace_back([&] {
      tilemul::matmul(own[0].view(), own[1].view(), own[2].view(),
                      {.device = tilemul::Device::opencl(), .stream = queue()});
      queue.finish();
    });
  }
  const std::vector<double> seconds = bench::best_seconds(calls, 11);
  for (const std::array<Matrix, 3>& own : ours) {
    if (own[2].floats(queue) != theirs.floats(queue))
      tilemul::fail("the results of ", shape.name(), " differ");
  }
  return seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  const int index = std::max(argc > 1 ? tilemul::parse_device(argv[1]).index : 0, 0);
  const cl::Device device = device_at(index);
  cl::CommandQueue queue(cl::Context(device), device);
  std::cout << tilemul::devices(tilemul::Device::Kind::opencl)[index].description << "\n\n"
            << "| Shape | CLBlast, GFLOP/s | tilemul, GFLOP/s | Ratio (≥ 2) | f16, time over f32's "
               "(≤ 1.2) | bf16 (≤ 1.2) |\n"
            << "| --- | --- | --- | --- | --- | --- |\n"
            << std::fixed;
  for (const Case& shape : cases) {
    const std::vector<double> seconds = race(shape, queue);
    const double gigaflop = 2e-9 * static_cast<double>(shape.m * shape.n * shape.k);
    std::cout << std::setprecision(1) << "| " << shape.name() << " | " << gigaflop / seconds[0]
              << " | " << gigaflop / seconds[1] << " | " << seconds[0] / seconds[1]
              << std::setprecision(2) << " | " << seconds[2] / seconds[1] << " | "
              << seconds[3] / seconds[1] << " |\n"
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
