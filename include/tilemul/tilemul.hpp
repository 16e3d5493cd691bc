// The whole C++ interface of tilemul.
#pragma once

#include "tilemul/check.hpp"
#include "tilemul/convert.hpp"
#include "tilemul/dims.hpp"
#include "tilemul/exact.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/explain.hpp"
#include "tilemul/info.hpp"
#include "tilemul/matmul.hpp"
#include "tilemul/options.hpp"
#include "tilemul/packed.hpp"
#include "tilemul/parameter.hpp"
#include "tilemul/post_ops.hpp"
#include "tilemul/quantized.hpp"
#include "tilemul/target.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"
