// Checks the tracking, matching and generation of X12 and EDIFACT acknowledgements.
#pragma once

#include "tests/simulation/history.hpp"
#include "tests/simulation/world.hpp"

namespace waybill::simulation {

/// Requires an idle simulation in which every shard has an owner. No task may be READING or AWAITING after
/// its due time.
void check_acknowledgement_deadlines(World& world, History& history);

/// Requires a simulation that has ended. No verdict may be unmatched while its delivery awaits it, and each
/// inbound interchange may have at most one FA task, with a unique control number.
void check_final_acknowledgements(World& world, History& history);

}  // namespace waybill::simulation
