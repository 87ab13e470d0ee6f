// Precomputed task counts per slice of ids, so that a count by time range or common label reads few rows.
//
// An aggregate holds, per group, the number of tasks in one slice that have one label. It is exact or absent;
// if it is absent, the rows are counted. The newest slice has none, so updating recent tasks costs nothing.
// One more aggregate per slice counts the combinations of its most common labels.
#pragma once

#include <algorithm>
#include <map>

#include <absl/container/flat_hash_map.h>

#include "projections/state_store/labels.hpp"
#include "projections/state_store/view_file.hpp"

namespace waybill {

/// Each task's row stores its labels.
Bytes encode_labels(const LabelHashes& labels);
LabelHashes decode_labels(std::string_view bytes);

/// Indexed by group.
using CountsByGroup = std::vector<std::int64_t>;

/// `end` is exclusive.
struct IdRange {
  TaskId first, end;
};

/// Adds to `counts` the tasks in `range` that have all `labels`. Returns the subranges that no aggregate
/// covers.
std::vector<IdRange> sum_aggregates(ViewFile& file, const LabelHashes& labels, IdRange range,
                                    CountsByGroup& counts);

/// Every finished task of a slice has ended within these times. They are never narrowed.
struct EndTimeBounds {
  Timestamp earliest = INT64_MAX, latest = INT64_MIN;

  void add_task(const TaskState& task) {
    if (!is_final(task.status)) return;
    earliest = std::min(earliest, task.updated_at);
    latest = std::max(latest, task.updated_at);
  }
  bool operator==(const EndTimeBounds&) const = default;
};

struct EndTimeRange : IdRange {
  /// Every finished task in the range has ended in the requested interval.
  bool is_exact = false;
};
/// Returns, in ascending order, the subranges of `range` that may have a task that ended at or after `from`
/// and before `until`. Unlike an index of end times, this costs no write for a task.
std::vector<EndTimeRange> list_end_time_ranges(ViewFile& file, IdRange range, Timestamp from,
                                               Timestamp until);

/// Throws CorruptViewsError unless each slice's aggregates and bounds agree with its rows.
void check_aggregates(ViewFile& file);

/// Keeps the aggregates consistent with the table `tasks`.
class CountAggregateWriter {
 public:
  /// A slice is split into slices of this size when it reaches twice this size.
  static constexpr std::int64_t tasks_per_slice = 16'384;

  explicit CountAggregateWriter(ViewFile& file);

  /// `tasks` is 1 if the task's row enters `group`, and -1 if it leaves.
  void adjust_count(const TaskState& task, GroupId group, const LabelHashes& labels, int tasks);
  /// Call it after the task rows are written.
  void write();

  /// Counts by label, set of common labels, and group.
  using Sums = absl::flat_hash_map<std::tuple<LabelHash, std::uint32_t, GroupId>, std::int32_t>;

 private:
  struct Slice {
    std::int64_t tasks = 0;
    LabelHashes common_labels;
    EndTimeBounds end_times;
    bool changed = false;
    Sums changes;
  };
  /// By first id.
  using Slices = std::map<TaskId, Slice>;

  void split_slice(Slices::iterator slice);
  TaskId aggregate_rows(IdRange range, std::int64_t limit, Slice& slice);
  void write_slice(TaskId first, const Slice& slice);

  ViewFile& file_;
  Slices slices_;
};

}  // namespace waybill
