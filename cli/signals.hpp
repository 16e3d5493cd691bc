// Ending cleanly on a signal.
#pragma once

namespace tilemul::cli {

/// From here on, Ctrl-C and its like remove any unfinished file and say so, and running into the
/// limit on a file's size is an error like any other.
void handle_signals();

}  // namespace tilemul::cli
