// The whole C++ interface of tilemul.
#pragma once

#include "tilemul/dims.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/info.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/options.hpp"
#include "tilemul/packed.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"
