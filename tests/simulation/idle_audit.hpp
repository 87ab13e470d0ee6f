// Checks that idle nodes have no overdue work.
#pragma once

#include "tests/simulation/history.hpp"
#include "tests/simulation/world.hpp"

namespace waybill::simulation {

/// Requires an idle simulation in which every shard has an owner. Each waiting task must have a reason to
/// wait that is visible in replay.
void check_idle(World& world, const History& history);

}  // namespace waybill::simulation
