// `tilemul streamk`: the arguments, files and summary of the Stream-K example in Huawei's Blaze
// library, on our kernels.
#include <algorithm>
#include <charconv>
#include <filesystem>
#include <random>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "progress_bar.hpp"
#include "tilemul/tilemul.hpp"
#include "timing.hpp"

namespace tilemul::cli {
namespace {

constexpr const char* a_path = "input/input_a.bin";
constexpr const char* b_path = "input/input_b.bin";
constexpr const char* bias_path = "input/bias.bin";
constexpr const char* result_path = "output/npu_out.bin";
constexpr const char* golden_path = "output/cpu_output.bin";

struct Case {
  Index m;
  Index k;
  Index n;
  bool transpose_a;
  bool transpose_b;
  Type type;
  bool hf32;
  bool has_bias;
  bool nz;

  [[nodiscard]] Dims a_shape() const { return transpose_a ? Dims{k, m} : Dims{m, k}; }
  [[nodiscard]] Dims b_shape() const { return transpose_b ? Dims{n, k} : Dims{k, n}; }
  [[nodiscard]] std::string b_layout() const {
    if (!nz) return "ND";
    return transpose_b ? "ZN" : "NZ";
  }
};

Index whole_number(const char* name, const std::string& word, Index least) {
  Index value = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || stop != word.data() + word.size() || value < least ||
      value > INT32_MAX) {
    io::refuse("{} is '{}'; give a whole number from {} to {}", name, word, least, INT32_MAX);
  }
  return value;
}

bool truth(const char* name, const std::string& word) {
  if (spells(word, "true") || word == "1") return true;
  if (spells(word, "false") || word == "0") return false;
  io::refuse("{} is '{}'; give true or false", name, word);
}

bool asks_for_nz(const std::string& word) {
  std::string bare = word;
  std::erase_if(bare, [](char letter) { return letter == '(' || letter == ')' || letter == ' '; });
  if (!spells(bare, "nd,nd") && !spells(bare, "nd,nz"))
    io::refuse("format is '{}'; give (ND,ND) or (ND,NZ)", word);
  return spells(bare, "nd,nz");
}

Case parse_case(std::vector<std::string> words) {
  const std::vector<std::string> usual{"",        "",      "",  "false",  "false",
                                       "float16", "false", "0", "(ND,ND)"};
  if (words.size() < 3 || words.size() > usual.size()) {
    io::refuse(
        "there are {} arguments; give m k n [transA] [transB] [dtype] [isHf32] [bias] [format]",
        words.size());
  }
  words.insert(words.end(), usual.begin() + std::ssize(words), usual.end());
  const Type type = find_type(words[5]).value_or(Type::f64);
  const Index bias = whole_number("bias", words[7], 0);
  const Case given{whole_number("m", words[0], 1), whole_number("k", words[1], 1),
                   whole_number("n", words[2], 1), truth("transA", words[3]),
                   truth("transB", words[4]),      type,
                   truth("isHf32", words[6]),      bias != 0,
                   asks_for_nz(words[8])};
  if (type != Type::f16 && type != Type::bf16 && type != Type::f32) {
    io::refuse("dtype is '{}'; give float16, bfloat16 or float32", words[5]);
  }
  if (bias != 0 && bias != given.n)
    io::refuse("bias is {}; give 0, or n, which is {}", bias, given.n);
  if (given.hf32 && type != Type::f32)
    io::refuse("isHf32 is true but dtype is {}; HF32 needs float32", words[5]);
  if (given.nz && type == Type::f32)
    io::refuse("format is {} but dtype is {}; NZ needs float16 or bfloat16", words[8], words[5]);
  return given;
}

/// Uniform in [0, 1) for f32 and [-1, 1) otherwise, and the same with any standard library.
io::OwnedArray random_tensor(Type type, const Dims& shape, std::mt19937_64& random) {
  io::OwnedArray tensor(type, shape);
  const auto size = static_cast<std::size_t>(bits_of(type) / 8);
  // Anything larger would round up to 1.
  const float highest = type == Type::f16 ? 1 - 0x1p-11F : 1 - 0x1p-8F;
  std::vector<float> values;
  for (std::span<std::byte> rest = tensor.bytes(); !rest.empty();
       rest = rest.subspan(values.size() * size)) {
    values.resize(std::min<std::size_t>(rest.size() / size, 1U << 16U));
    for (float& value : values) {
      const float unit = static_cast<float>(random() >> 40U) * 0x1p-24F;
      value = type == Type::f32 ? unit : std::min((2 * unit) - 1, highest);
    }
    convert(view(values, {values.size()}), View(rest.data(), type, {values.size()}));
  }
  return tensor;
}

io::Array read_tensor(const char* path, Type type, const Dims& shape) {
  if (!std::filesystem::exists(path))
    io::refuse("{} is missing; write it, or pass --generate", path);
  return io::read_operand(fmt::format("{}:{}:{}", path, name_of(type), fmt::join(shape, "x")));
}

/// Opened with its folder, but not changed until it is written.
io::Output open_output(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) io::refuse("{}: cannot create it: {}", path.parent_path().string(), error.message());
  return io::Output(path.string());
}

/// The operands as the files hold them.
struct Inputs {
  io::Array a;
  io::Array b;
  std::optional<io::Array> bias;

  [[nodiscard]] ConstView left(const Case& given) const {
    return given.transpose_a ? a.view.transposed() : a.view;
  }
  [[nodiscard]] ConstView right(const Case& given) const {
    return given.transpose_b ? b.view.transposed() : b.view;
  }
};

Inputs read_inputs(const Case& given) {
  Inputs inputs{read_tensor(a_path, given.type, given.a_shape()),
                read_tensor(b_path, given.type, given.b_shape()),
                {}};
  if (!given.has_bias) return inputs;
  // A link that leads nowhere is an error, and not an absent file.
  if (std::filesystem::exists(std::filesystem::symlink_status(bias_path))) {
    inputs.bias = read_tensor(bias_path, given.type, {given.n});
  } else {
    fmt::print(stderr, "tilemul: {} is missing, so the bias is zero\n", bias_path);
  }
  return inputs;
}

Inputs generate(const Case& given, std::uint64_t seed, Options options) {
  io::Output a_file = open_output(a_path);
  io::Output b_file = open_output(b_path);
  io::Output golden_file = open_output(golden_path);
  std::mt19937_64 random(seed);
  const io::OwnedArray a = random_tensor(given.type, given.a_shape(), random);
  const io::OwnedArray b = random_tensor(given.type, given.b_shape(), random);
  const io::OwnedArray bias = random_tensor(given.type, {given.n}, random);
  Inputs inputs{a.shared(), b.shared(), {}};
  if (given.has_bias) options.bias = inputs.bias.emplace(bias.shared()).view;
  const io::OwnedArray golden(given.type, {given.m, given.n});
  const ProgressBar bar("exact product");
  exact_matmul(inputs.left(given), inputs.right(given), golden.view(), options,
               {.progress = bar.callback()});
  if (given.has_bias) open_output(bias_path).write(bias);
  a_file.write(a);
  b_file.write(b);
  golden_file.write(golden);
  return inputs;
}

/// The deepest stint of any worker.
Index depth_per_slice(const Timeline& timeline) {
  Index shared = 0;
  for (const std::vector<Stint>& stints : timeline.workers) {
    for (const Stint& stint : stints) {
      if (const Index depth = stint.k_end - stint.k_begin; depth < timeline.depth)
        shared = std::max(shared, depth);
    }
  }
  return shared > 0 ? shared : timeline.depth;
}

void row(std::string_view name, const std::string& value) {
  fmt::print("  {:<13}{}\n", name, value);
}

void print_plan(const Explanation& ours) {
  const Timeline& timeline = *std::ranges::find(ours.timelines, ours.schedule, &Timeline::name);
  row("kernel", ours.kernel);
  row("tiles", fmt::format("{} of {}x{}, {} shared", timeline.tiles, ours.tile.m, ours.tile.n,
                           timeline.shared_tiles()));
  row("K per slice", fmt::to_string(depth_per_slice(timeline)));
  row("cores", fmt::format("{} on cpu", timeline.workers.size()));
  row("workspace", fmt::format("{} bytes", ours.workspace_bytes));
}

void print_summary(const Case& given, const ConstView& a, const ConstView& b, const View& c,
                   const Options& options, double seconds) {
  fmt::print("Stream-K matmul\n");
  row("shape", fmt::format("M={} K={} N={}", given.m, given.k, given.n));
  row("type", fmt::format("{}{}, summed in f32, {}", name_of(given.type),
                          given.hf32 ? " as HF32" : "", given.has_bias ? "with bias" : "no bias"));
  row("layouts", fmt::format("A ND{}, B {}{}, C ND", given.transpose_a ? " transposed" : "",
                             given.b_layout(), given.transpose_b ? " transposed" : ""));
  if (options.device.is_cpu()) {
    print_plan(explain(a, b, c, options));
  } else {
    row("plan", Plan(a, b, c, options).summary());
  }
  row("time", duration_text(seconds));
  const Explanation blaze = explain(ascend950, {.size = {given.m, given.n, given.k},
                                                .types = {given.type, given.type, given.type},
                                                .transpose_a = given.transpose_a,
                                                .transpose_b = given.transpose_b});
  row("Blaze, model", fmt::format("tiles of {}x{} on {} cores: {}", blaze.tile.m, blaze.tile.n,
                                  ascend950.cores, blaze.schedule_reason));
  row("output", result_path);
}

}  // namespace

bool streamk(const StreamkArguments& arguments) {
  const Case given = parse_case(arguments.words);
  const Device device = parse_device(arguments.device);
  Options options{
      .precision = given.hf32 ? Precision::hf32 : Precision::full,
      .schedule = Schedule::stream_k,
      .threads = arguments.threads != 0 || !device.is_cpu() ? arguments.threads : num_threads(),
      .device = device};
  const Inputs inputs =
      arguments.generate ? generate(given, arguments.seed, options) : read_inputs(given);
  io::Output output = open_output(result_path);
  if (inputs.bias) options.bias = inputs.bias->view;

  const ConstView a = inputs.left(given);
  ConstView b = inputs.right(given);
  std::optional<io::OwnedArray> blocked;
  if (given.nz) b = blocked.emplace(b, given.transpose_b ? Layout::zn : Layout::nz).view();
  const io::OwnedArray c(given.type, {given.m, given.n});
  const double seconds = seconds_taken([&] { matmul(a, b, c.view(), options); });
  output.write(c);
  print_summary(given, a, b, c.view(), options, seconds);
  if (!arguments.generate) return true;

  const CheckReport report = check(c.view(), a, inputs.right(given), options);
  fmt::print("  {:<13}{}\n{}", "golden", golden_path, report.summary());
  return report.passed();
}

}  // namespace tilemul::cli
