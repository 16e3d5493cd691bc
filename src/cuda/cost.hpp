// The cost model. `scripts/check-on-gpu --only fit` measures its rates.
#pragma once

#include <algorithm>
#include <array>

#include "cuda/jobs.hpp"

namespace tilemul::cuda {

struct Chip {
  int multiprocessors;
  /// Such as 86 for sm_86.
  int architecture;

  /// A cluster's blocks must be neighbours, which leaves some multiprocessors out of any larger
  /// than a pair. How many differs between cards of one kind, whose plans and bits must not.
  [[nodiscard]] int usable_by(const Cluster& cluster) const {
    return cluster.size() > 2 ? std::max(multiprocessors * 10 / 11, 1) : multiprocessors;
  }
};

/// How sums reach C.
enum class Outlet : std::uint8_t {
  /// Through the general epilogue, whose runs lie along C or across it.
  along,
  across,
  /// From a Hopper kernel's registers, as they lie or turned.
  registers,
  turned,
};

/// A product as one kernel would see it.
struct Load {
  Index rows;
  Index columns;
  Index depth;
  Index batch;
  /// Of one element.
  double a_bytes;
  double b_bytes;
  double c_bytes;
  /// Of the rows in memory, up to 128 bytes.
  int a_alignment;
  int b_alignment;
  int c_alignment;
  Outlet outlet;
  int staged_operands = 0;
  double staged_elements = 0;

  friend bool operator==(const Load&, const Load&) = default;
};

/// One number for rows that start at a line of the cache, at a sector, and within a sector.
using ByAlignment = std::array<double, 3>;

/// In nanoseconds, but for the shares. Those of a byte or an element are for one multiprocessor.
struct Rates {
  double launch;
  /// More for each block of a cluster, and for a grid that leaves no room for the next to start.
  double cluster_launch;
  double crowded_launch;

  /// One cycle of the arithmetic at its documented rate. The clock falls less for integers.
  double cycle;
  double integer_cycle;
  double float8_cycle;
  /// How much longer the arithmetic of 8-bit floats takes where no second warpgroup fills its gaps.
  double lone_share;
  /// How much of a second block a multiprocessor gets where it has room for one.
  double uneven_share;
  double decoded_element;
  double stage;

  /// A byte that reaches a block, one that it makes up beyond the operand's edge, and one that
  /// `wgmma` reads from shared memory.
  double block_byte;
  double zero_byte;
  double operand_byte;
  /// The least time of a stage, which is that of starting its copies.
  double copies;
  double latency;

  /// A byte from L2. Outside clusters, neighbours' requests for one line are often merged: more so
  /// for B, which the closest neighbours share.
  ByAlignment l2_byte;
  ByAlignment merged_a_byte;
  ByAlignment merged_b_byte;
  /// For the whole device.
  double memory_byte;

  double tile;
  /// A byte of C, on its way out of a block and into L2.
  double stored_byte;
  double turned_byte;
  ByAlignment written_byte;
  /// Where the general epilogue's rows are C's columns.
  double scattered_element;

  double partial_byte;
  double fold;
  double folded_byte;
  double folded_slot;
  double staging;
  double staged_element;
};

const Rates& rates_for(Reader reader);

double nanoseconds_of(const Rates& rates, const Chip& chip, const Kernel& kernel, const Load& load,
                      const WorkSplit& split, Index chunk_depth);

}  // namespace tilemul::cuda
