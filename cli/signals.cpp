// Ending cleanly on a signal.
#include "signals.hpp"

#include <csignal>
#include <string_view>

#include "base/files.hpp"
#include "commands.hpp"

namespace tilemul::cli {
namespace {

extern "C" void end_on_signal(int number) {
  Draft::remove_all();
  const std::string_view message =
      number == SIGBUS ? "tilemul: an input file shrank, or its disk failed, while it was read\n"
                       : "tilemul: interrupted; no file is left half written\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  if (number == SIGBUS) _exit(bad_input);
  // A shell stops its loop only for a child that died of the signal.
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

void handle_signals() {
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGBUS}) {
    // Such as nohup asks for.
    if (std::signal(number, end_on_signal) == SIG_IGN)
      static_cast<void>(std::signal(number, SIG_IGN));
  }
}

}  // namespace tilemul::cli
