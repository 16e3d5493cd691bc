// The whole C++ interface of tilemul.
#pragma once

#include "tilemul/convert.hpp"
#include "tilemul/dims.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/info.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/options.hpp"
#include "tilemul/packed.hpp"
#include "tilemul/parameter.hpp"
#include "tilemul/post_ops.hpp"
#include "tilemul/quantized.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"
