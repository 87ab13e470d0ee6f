// One simulation run: a phase of requests and faults, then a fault-free phase until every task is final.
#pragma once

#include "tests/simulation/history.hpp"
#include "tests/simulation/world.hpp"

namespace waybill::simulation {

struct SeedResult {
  /// The first violated invariant, or an empty string.
  std::string failure;
  /// A hash of every byte of the journal.
  std::uint64_t journal_hash = 0;
  EventCounts events{};
  /// The number of attempts that workers got in replies to their reports.
  std::uint64_t next_claim_attempt_count = 0;
};

/// If `tracing` is set, prints every step.
SeedResult run_seed(std::uint64_t seed, PlantedBug bug = PlantedBug::none, bool tracing = false);

}  // namespace waybill::simulation
