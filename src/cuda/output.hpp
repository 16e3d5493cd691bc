// The quick ways in which sums can leave for C.
#pragma once

#include "backend/description.hpp"
#include "cuda/jobs.hpp"

namespace tilemul::cuda {

/// For `Epilogue::is_direct`. The kernel's C has `rows`.
bool can_store_directly(const Epilogue& epilogue, const Batch& batch, Index rows);

/// The lines of `c` that are its rows.
Feed rows_of(const Elements& c);

/// What a Hopper kernel can finish itself: beside what any kernel can, it applies a scale for each
/// row and one for each column, and turns its sums.
RegisterEpilogue register_epilogue_for(const Epilogue& epilogue, const Batch& batch, Index rows,
                                       Index columns);

/// The same before any pointer is known, for aligned ones.
RegisterEpilogue register_epilogue_for(const Problem& problem, const Lines& left,
                                       const Lines& right, Math math);

}  // namespace tilemul::cuda
