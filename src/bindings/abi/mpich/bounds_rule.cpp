// Selects MPICH's rule for the bounds of datatypes, since a program that was built for MPICH counts on its extents.

#include "datatype/derived/bounds.hpp"

namespace weir::bindings {
namespace {

[[gnu::constructor]] void follow_mpichs_bounds() { datatype::bounds_rule = datatype::BoundsRule::mpich; }

}  // namespace
}  // namespace weir::bindings
