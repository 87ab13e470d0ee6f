// The storage of the label index: sorted runs of entries, as in a log-structured merge tree. Labels are
// random, so in one B-tree each new task would cost a page write. A run is written sequentially, in blocks.
#pragma once

#include <span>

#include <absl/functional/function_ref.h>

#include "projections/state_store/count_aggregates.hpp"

namespace waybill {

struct LabelEntry {
  /// Signed, so that entries sort as SQLite sorts the keys of their blocks.
  std::int64_t label;
  TaskId task;
  auto operator<=>(const LabelEntry&) const = default;
};
/// Sorted.
using LabelEntries = std::vector<LabelEntry>;

/// A run only loses entries, and its id is never used again.
struct LabelRun {
  std::int64_t id = 0, entry_count = 0;
  /// Includes every task of the run.
  IdRange tasks;
};

/// Oldest first.
std::vector<LabelRun> list_label_runs(ViewFile& file);

/// Returns the last block that begins at or before `key`, or an empty one.
LabelEntries read_block_at(ViewFile& file, const LabelRun& run, LabelEntry key);
/// Returns the first block that begins after `key`, or an empty one.
LabelEntries read_block_after(ViewFile& file, const LabelRun& run, LabelEntry key);
/// In ascending order.
void for_each_block(ViewFile& file, const LabelRun& run, absl::FunctionRef<void(const LabelEntries&)> visit);
/// Splits `entries` into blocks.
void write_blocks(ViewFile& file, const LabelRun& run, std::span<const LabelEntry> entries);

/// Throws CorruptViewsError unless the runs have exactly the labels of the tasks' rows.
void check_label_runs(ViewFile& file);

}  // namespace waybill
