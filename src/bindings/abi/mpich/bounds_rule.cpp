// A program that was built for MPICH counts on the extents that MPICH gives.

#include "datatype/derived/bounds.hpp"

namespace weir::bindings {
namespace {

[[gnu::constructor]] void follow_mpichs_bounds() { datatype::bounds_rule = datatype::BoundsRule::mpich; }

}  // namespace
}  // namespace weir::bindings
