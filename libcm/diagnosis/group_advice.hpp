// How to give an InfiniBand multicast group another MTU or rate. That depends on who made it.
#pragma once

#include "core/failure.hpp"
#include "inspect/sa_records.hpp"

namespace cm {

/// `finding`, whose fix goes on to say how `group` becomes as `wanted` is. It gains the line to paste.
Finding with_group_advice(Finding finding, const GroupRecord& wanted);

}  // namespace cm
