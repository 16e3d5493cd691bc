// The planner against itself: each case runs by every kernel, loop nest and order of operands that
// could be forced, and the chosen plan's time is given over the best.
//
// Usage: plans [CASES.csv [PATTERN [ROW]]]. With a pattern, it lists every plan of the cases that
// match; with the name of a tuning row, it plans by that row on this CPU's caches.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <fstream>
#include <iostream>
#include <random>
#include <regex>
#include <sstream>

#include "api/device_product.hpp"
#include "api/product.hpp"
#include "cpu/machine/float_modes.hpp"
#include "tilemul/tilemul.hpp"

namespace {

using namespace tilemul;  // NOLINT(google-build-using-namespace)

/// A line of `cases.csv`.
struct Case {
  std::string group;
  std::string type;
  Index m = 0;
  Index n = 0;
  Index k = 0;
  std::string layout;
  std::string b;
};

/// The operands of a case, as the race makes them.
class Operands {
 public:
  explicit Operands(const Case& given) {
    const bool is_int4 = given.type == "int4";
    const Type type = parse_type(given.type == "fp8" ? "e4m3" : given.type);
    Type a_type = type == Type::i8 ? Type::u8 : type;
    if (is_int4) a_type = Type::f32;
    a = matrix(a_type, given.m, given.k, given.layout[0] == 't');
    c = matrix(type == Type::i8 ? Type::i32 : accumulator_of(type, type), given.m, given.n,
               given.layout.ends_with("t") && given.layout.size() > 2);
    Quantization how;
    if (is_int4) {
      options.precision = Precision::int8;
      how = {.scale = matrix(Type::f16, ceil_div(given.k, 32), given.n, true), .block = {32, 1}};
    }
    weights_.emplace(matrix(type, given.k, given.n, given.layout[1] == 't'), how);
    const auto bytes = static_cast<Index>(storage_bytes(type, {given.k, given.n}));
    const Index copies = given.b == "cold" ? ceil_div(200'000'000, bytes) : 1;
    for (Index copy = 0; copy < copies; ++copy) {
      b.push_back(given.b == "plain" ? ConstView(*weights_)
                                     : packed_.emplace_back(pack(*weights_)));
    }
  }

  View a{nullptr, Type::f32, {0}};
  /// Several copies take turns if B is to come from memory.
  std::vector<ConstView> b;
  View c = a;
  Options options;

 private:
  View matrix(Type type, Index rows, Index columns, bool transposed) {
    const Dims shape = transposed ? Dims{columns, rows} : Dims{rows, columns};
    std::vector<float> values(static_cast<std::size_t>(rows * columns));
    std::ranges::generate(values,
                          [&] { return std::uniform_real_distribution(0.5F, 7.0F)(random_); });
    const View made(memory_.emplace_back(Device::cpu(), storage_bytes(type, shape)).data(), type,
                    shape);
    convert(ConstView(values.data(), Type::f32, shape), made);
    return transposed ? made.transposed() : made;
  }

  std::minstd_rand random_;
  std::deque<DeviceMemory> memory_;
  std::optional<Quantized> weights_;
  std::deque<Packed> packed_;
};

struct Timed {
  std::unique_ptr<Product> product;
  double seconds = std::numeric_limits<double>::infinity();
};

/// The chosen plan comes first. Each keeps its least time over rounds in which all take turns.
std::vector<Timed> race(const Operands& operands, cpu::Request request) {
  std::vector<Timed> plans;
  const auto add = [&] {
    plans.push_back({std::make_unique<Product>(operands.a, operands.b[0], operands.c,
                                               operands.options, request, false)});
  };
  add();
  for (const cpu::Choice& choice : plans[0].product->choices(request)) {
    request.forced = choice;
    add();
    if (plans.back().product->summary() == plans[0].product->summary()) plans.pop_back();
  }
  std::size_t copy = 0;
  double best = std::numeric_limits<double>::infinity();
  // A long product gets only a few rounds.
  for (int round = 0; round < 3 || (round < 25 && round * best < 0.15); ++round) {
    for (Timed& plan : plans) {
      if (round > 0 && plan.seconds > (round < 3 ? 3 : 1.5) * best && &plan != plans.data())
        continue;
      const auto calls = static_cast<int>(std::clamp(0.002 / plan.seconds, 1.0, 1e5));
      std::array<const void*, max_post_op_tensors> unused{};
      Tensors tensors = tensors_of(operands.a, operands.b[0], operands.c, operands.options, unused);
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) {
        copy = copy + 1 == operands.b.size() ? 0 : copy + 1;
        tensors.b = operands.b[copy].data();
        plan.product->run(tensors, nullptr);
      }
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      plan.seconds = std::min(plan.seconds, took.count() / calls);
      best = std::min(best, plan.seconds);
    }
  }
  return plans;
}

/// Up to the schedule.
std::string brief(const Timed& plan) {
  const std::string summary = plan.product->summary();
  return summary.substr(7, summary.find(" (") - 7);
}

void report(const Case& given, const cpu::Tuning& tuning, bool lists_all) {
  const Operands operands(given);
  cpu::Request request = request_for(operands.options, settings());
  request.tuning = tuning;
  const std::vector<Timed> plans = race(operands, request);
  const Timed& best = *std::ranges::min_element(plans, {}, &Timed::seconds);
  const std::string name =
      text(given.type, " ", given.m, "x", given.n, "x", given.k, " ", given.layout, " ", given.b);
  for (const Timed& plan : plans) {
    const bool is_chosen = &plan == plans.data();
    if (!is_chosen && (!lists_all || plan.seconds > 1.5 * best.seconds)) continue;
    std::printf("| %s | %.1f | %.2f | %s | %s |\n", is_chosen ? name.c_str() : "",
                2e-9 * real(given.m * given.n * given.k) / plan.seconds,
                plan.seconds / best.seconds, brief(plan).c_str(),
                is_chosen && &plan != &best && !lists_all ? brief(best).c_str() : "");
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const cpu::DefaultFloatModes modes;
  const char* const path = count > 1 ? arguments[1] : TILEMUL_CASES;
  std::ifstream file(path);
  if (!file) fail("cannot open ", path);
  const std::regex pattern(count > 2 ? arguments[2] : "");
  cpu::Tuning tuning = cpu::machine().tuning;
  if (count > 3) {
    const auto row = std::ranges::find(cpu::tuning_rows(), arguments[3], &cpu::Tuning::name);
    if (row == cpu::tuning_rows().end()) fail("there is no tuning row '", arguments[3], "'");
    tuning = *row;
    tuning.caches = cpu::machine().tuning.caches;
  }
  std::cout << "## The chosen plan against the best forced one\n\n"
               "| Case | GFLOP/s | Time over the best | Plan | The best, if another |\n"
               "| --- | --- | --- | --- | --- |\n"
            << std::flush;
  for (std::string line; std::getline(file, line);) {
    if (!std::regex_search(line, pattern)) continue;
    std::ranges::replace(line, ',', ' ');
    Case given;
    if (std::istringstream(line) >> given.group >> given.type >> given.m >> given.n >> given.k >>
        given.layout >> given.b)
      report(given, tuning, count > 2);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "plans: " << error.what() << "\n";
  return 1;
}
