#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

int Programs::add_flags(ProgramFlags more) {
    if (more.is_empty()) return 0;
    flags.push_back(std::move(more));
    return static_cast<int>(flags.size() - 1);
}

ProgramFlags Programs::flags_of(std::size_t program) const {
    ProgramFlags all;
    for (std::size_t each = 0; each <= program; ++each) all.add(flags.at(list.at(each).common_flags));
    all.add(flags.at(list[program].own_flags));
    return all;
}

}  // namespace weir::mpiexec
