// A model of the back end's file of this name, which it replaces by coming first in the include
// path.
#pragma once

#include "hopper.hpp"
#include "tilemul/tile/ptx.hpp"

namespace tilemul::tile::ptx {

template <class Sum, int Count>
void begin_products(Sum (& /*sums*/)[Count], const Site& site = Site::current()) {
  fence_products(site);
}

inline void commit_products() { commit_product_group(); }

template <int Pending, class Sum, int Count>
void wait_for_products(Sum (& /*sums*/)[Count], const Site& site = Site::current()) {
  wait_for_product_groups(Pending, site);
}

template <class A, class B, bool TurnsA = false, bool TurnsB = false>
struct Wgmma {};

template <int Columns, class A, class B, bool TurnsA, bool TurnsB, int Count>
void wgmma(Wgmma<A, B, TurnsA, TurnsB> /*kind*/, ValueOf<A> (&sums)[Count], std::uint64_t a,
           std::uint64_t b, bool adds, const Site& site = Site::current()) {
  start_product({{type_in_mma<A>, type_in_mma<B>}, {TurnsA, TurnsB}, {a, b}, sums, Columns, adds},
                site);
}

}  // namespace tilemul::tile::ptx
