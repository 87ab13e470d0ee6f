#include "projections/state_store/count_aggregates.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/format.h>

#include "projections/state_store/array_encoding.hpp"

namespace waybill {
namespace {

/// A label with fewer tasks in a slice is cheaper to count from rows than to aggregate.
constexpr std::int64_t aggregated_tasks_min = 16;

/// A larger aggregate of label combinations would be too expensive to maintain.
constexpr std::size_t combinations_max = 4'096;

/// Reserved values of LabelHash.
constexpr LabelHash all_tasks_key = 0, label_combinations_key = 1;

/// A bit for each of a slice's common labels.
using LabelSet = std::uint32_t;
constexpr std::size_t common_labels_max = 32;

struct CountEntry {
  /// 0 except in the aggregate of label combinations.
  LabelSet labels;
  GroupId group;
  std::int32_t tasks;
  auto operator<=>(const CountEntry&) const = default;
};
/// Sorted.
using CountAggregate = std::vector<CountEntry>;

std::int64_t compute_aggregate_checksum(LabelHash label, TaskId slice, Bytes aggregate) {
  return static_cast<std::int64_t>(fast_hash(aggregate.bytes, label ^ slice));
}

CorruptViewsError make_corrupt_aggregate_error(TaskId slice) {
  return CorruptViewsError(
      fmt::format("a count aggregate of the slice at task {} is corrupt", format_id(slice)));
}

std::optional<CountAggregate> read_aggregate(ViewFile& file, LabelHash label, TaskId slice) {
  auto row =
      file.prepare_cached("SELECT checksum, counts FROM count_aggregates WHERE slice = ? AND label = ?")
          .query(slice, label);
  if (!row.next()) return std::nullopt;
  if (row.integer(0) != compute_aggregate_checksum(label, slice, {row.bytes(1)}))
    throw make_corrupt_aggregate_error(slice);
  return decode_array<CountAggregate>(row.bytes(1));
}

void write_aggregate(ViewFile& file, LabelHash label, TaskId slice, const CountAggregate& aggregate) {
  if (aggregate.empty())
    return file.prepare_cached("DELETE FROM count_aggregates WHERE slice = ? AND label = ?")
        .run(slice, label);
  const Bytes bytes = encode_array(aggregate);
  file.prepare_cached("REPLACE INTO count_aggregates VALUES (?, ?, ?, ?)")
      .run(slice, label, compute_aggregate_checksum(label, slice, bytes), bytes);
}

LabelSet make_label_set(const LabelHashes& labels, const LabelHashes& common) {
  LabelSet set = 0;
  for (std::size_t bit = 0; bit < std::min(common.size(), common_labels_max); ++bit) {
    if (std::ranges::contains(labels, common[bit])) set |= LabelSet{1} << bit;
  }
  return set;
}

void add_task_to_sums(CountAggregateWriter::Sums& sums, GroupId group, const LabelHashes& labels,
                      const LabelHashes& common, int tasks) {
  sums[{all_tasks_key, 0, group}] += tasks;
  for (const LabelHash label : labels) {
    if (is_aggregated_label(label)) sums[{label, 0, group}] += tasks;
  }
  if (const LabelSet set = make_label_set(labels, common))
    sums[{label_combinations_key, set, group}] += tasks;
}

template <class Visitor>
void for_each_label(const CountAggregateWriter::Sums& sums, Visitor visit) {
  std::vector<std::pair<LabelHash, CountEntry>> entries;
  for (const auto& [key, tasks] : sums) {
    const auto [label, labels, group] = key;
    if (tasks) entries.push_back({label, {labels, group, tasks}});
  }
  std::ranges::sort(entries);
  CountAggregate aggregate;
  for (auto entry = entries.begin(); entry != entries.end(); aggregate.clear()) {
    const LabelHash label = entry->first;
    for (; entry != entries.end() && entry->first == label; ++entry) aggregate.push_back(entry->second);
    visit(label, aggregate);
  }
}

CountAggregate merge_aggregates(const CountAggregate& left, const CountAggregate& right) {
  CountAggregate merged, sum;
  std::ranges::merge(left, right, std::back_inserter(merged));
  for (const CountEntry& entry : merged) {
    if (sum.empty() || sum.back().labels != entry.labels || sum.back().group != entry.group) {
      sum.push_back(entry);
    } else if ((sum.back().tasks += entry.tasks) == 0) {
      sum.pop_back();
    }
  }
  return sum;
}

/// Sums up to `limit` rows from the start of `range`, and advances `range.first` past them. Extends
/// `end_times`, unless it is null.
CountAggregateWriter::Sums sum_rows(ViewFile& file, IdRange& range, std::int64_t limit,
                                    const LabelHashes& common, EndTimeBounds* end_times = nullptr) {
  CountAggregateWriter::Sums sums;
  auto rows = file.prepare_cached(
                      "SELECT id, grp, labels, state FROM tasks WHERE id >= ? AND id < ? ORDER BY id LIMIT ?")
                  .query(range.first, range.end, limit);
  while (rows.next()) {
    add_task_to_sums(sums, rows.integer(1), decode_labels(rows.bytes(2)), common, 1);
    range.first = rows.integer(0) + 1;
    if (end_times)
      end_times->add_task(ChecksummedState::decode(rows.bytes(3), rows.integer(0), rows.integer(1)));
  }
  return sums;
}

struct StoredSlice : IdRange {
  LabelHashes common_labels;
  EndTimeBounds end_times;
};

std::vector<StoredSlice> read_slices(ViewFile& file) {
  std::vector<StoredSlice> slices;
  for (auto rows =
           file.prepare_cached(
                   "SELECT first, common_labels, first_end_time, last_end_time FROM slices ORDER BY first")
               .query();
       rows.next();) {
    const TaskId first = rows.integer(0);
    if (!slices.empty()) slices.back().end = first;
    slices.push_back({{first, INT64_MAX}, decode_labels(rows.bytes(1)), {rows.integer(2), rows.integer(3)}});
  }
  if (slices.empty() || slices.front().first != 0) throw make_corrupt_aggregate_error(0);
  slices.back().end_times = {INT64_MIN, INT64_MAX};
  return slices;
}

/// Returns false if the slice has no aggregate for `labels`.
bool add_aggregate_counts(ViewFile& file, const StoredSlice& slice, const LabelHashes& labels,
                          CountsByGroup& counts) {
  LabelHash key = labels.empty() ? all_tasks_key : labels.front();
  LabelSet required_labels = 0;
  if (labels.size() > 1) {
    key = label_combinations_key;
    required_labels = make_label_set(labels, slice.common_labels);
    if (std::popcount(required_labels) < std::ssize(labels)) return false;
  }
  const auto aggregate = read_aggregate(file, key, slice.first);
  if (!aggregate) return false;
  for (const auto [set, group, tasks] : *aggregate) {
    if ((set & required_labels) == required_labels && group < counts.size()) counts[group] += tasks;
  }
  return true;
}

}  // namespace

Bytes encode_labels(const LabelHashes& labels) { return encode_array(labels); }
LabelHashes decode_labels(std::string_view bytes) { return decode_array<LabelHashes>(bytes); }

std::vector<IdRange> sum_aggregates(ViewFile& file, const LabelHashes& labels, IdRange range,
                                    CountsByGroup& counts) {
  std::vector<IdRange> uncovered;
  for (const StoredSlice& slice : read_slices(file)) {
    const IdRange part{std::max(slice.first, range.first), std::min(slice.end, range.end)};
    if (part.first >= part.end) continue;
    if (part.first == slice.first && part.end == slice.end &&
        add_aggregate_counts(file, slice, labels, counts))
      continue;
    if (!uncovered.empty() && uncovered.back().end == part.first) {
      uncovered.back().end = part.end;
    } else {
      uncovered.push_back(part);
    }
  }
  return uncovered;
}

std::vector<EndTimeRange> list_end_time_ranges(ViewFile& file, IdRange range, Timestamp from,
                                               Timestamp until) {
  std::vector<EndTimeRange> ranges;
  for (const StoredSlice& slice : read_slices(file)) {
    const auto [earliest, latest] = slice.end_times;
    const EndTimeRange part{{std::max(slice.first, range.first), std::min(slice.end, range.end)},
                            earliest >= from && latest < until};
    if (part.first >= part.end || latest < from || earliest >= until) continue;
    if (!ranges.empty() && ranges.back().end == part.first && ranges.back().is_exact == part.is_exact) {
      ranges.back().end = part.end;
    } else {
      ranges.push_back(part);
    }
  }
  return ranges;
}

void check_aggregates(ViewFile& file) {
  for (const StoredSlice& slice : read_slices(file)) {
    IdRange rows = slice;
    std::int64_t matching = 0;
    EndTimeBounds end_times = slice.end_times;
    for_each_label(sum_rows(file, rows, INT64_MAX, slice.common_labels, &end_times),
                   [&](LabelHash label, const CountAggregate& aggregate) {
                     matching += read_aggregate(file, label, slice.first) == aggregate;
                   });
    auto stored =
        file.prepare_cached("SELECT count(*) FROM count_aggregates WHERE slice = ?").query(slice.first);
    if (!stored.next() || stored.integer(0) != matching || end_times != slice.end_times)
      throw make_corrupt_aggregate_error(slice.first);
  }
}

CountAggregateWriter::CountAggregateWriter(ViewFile& file) : file_(file) {
  for (auto rows = file.prepare_cached(
                           "SELECT first, tasks, common_labels, first_end_time, last_end_time FROM slices")
                       .query();
       rows.next();) {
    slices_[rows.integer(0)] = {
        rows.integer(1), decode_labels(rows.bytes(2)), {rows.integer(3), rows.integer(4)}};
  }
  if (!slices_.contains(0)) throw make_corrupt_aggregate_error(0);
}

void CountAggregateWriter::adjust_count(const TaskState& task, GroupId group, const LabelHashes& labels,
                                        int tasks) {
  const TaskId id = task.id;
  const bool is_in_newest_slice = id >= slices_.rbegin()->first;
  Slice& slice = is_in_newest_slice ? slices_.rbegin()->second : std::prev(slices_.upper_bound(id))->second;
  slice.tasks += tasks;
  slice.changed = true;
  if (is_in_newest_slice) return;
  add_task_to_sums(slice.changes, group, labels, slice.common_labels, tasks);
  slice.end_times.add_task(task);
}

void CountAggregateWriter::write() {
  for (auto next = slices_.begin(); next != slices_.end();) {
    const auto slice = next++;
    const TaskId first = slice->first;
    if (!std::exchange(slice->second.changed, false)) continue;
    for_each_label(std::exchange(slice->second.changes, {}),
                   [&](LabelHash label, const CountAggregate& changes) {
                     const auto aggregate = read_aggregate(file_, label, first);
                     if (!aggregate) return;
                     const CountAggregate sum = merge_aggregates(*aggregate, changes);
                     write_aggregate(file_, label, first, sum);
                     // The label may have been erased.
                     if (sum.empty()) std::ranges::replace(slice->second.common_labels, label, all_tasks_key);
                   });
    if (slice->second.tasks >= 2 * tasks_per_slice) {
      split_slice(slice);
    } else if (slice->second.tasks || first == 0 || next == slices_.end()) {
      write_slice(first, slice->second);
    } else {
      // The slice is empty and has no aggregates, so those of the preceding slice stay exact.
      file_.prepare_cached("DELETE FROM slices WHERE first = ?").run(first);
      slices_.erase(slice);
    }
  }
}

void CountAggregateWriter::split_slice(Slices::iterator slice) {
  const bool is_newest = std::next(slice) == slices_.end();
  IdRange remaining_range{slice->first, is_newest ? INT64_MAX : std::next(slice)->first};
  file_.prepare_cached("DELETE FROM count_aggregates WHERE slice = ?").run(remaining_range.first);
  for (std::int64_t remaining_count = slice->second.tasks; remaining_count > 0;) {
    const TaskId first = remaining_range.first;
    slices_.erase(first);
    Slice& new_slice = slices_[first];
    new_slice.tasks = remaining_count < 2 * tasks_per_slice ? remaining_count : tasks_per_slice;
    remaining_count -= new_slice.tasks;
    if (remaining_count || !is_newest)
      remaining_range.first =
          aggregate_rows(remaining_range, remaining_count ? new_slice.tasks : INT64_MAX, new_slice);
    write_slice(first, new_slice);
  }
}

/// Writes the aggregates of a slice that holds the first `limit` rows of `range`. Returns the next id.
TaskId CountAggregateWriter::aggregate_rows(IdRange range, std::int64_t limit, Slice& slice) {
  const TaskId first = range.first;
  IdRange remaining_range = range;
  std::vector<std::pair<std::int64_t, LabelHash>> aggregated_labels;
  for_each_label(
      sum_rows(file_, remaining_range, limit, {}, &slice.end_times),
      [&](LabelHash label, const CountAggregate& aggregate) {
        const auto add = [](std::int64_t sum, const CountEntry& entry) { return sum + entry.tasks; };
        const std::int64_t tasks = std::accumulate(aggregate.begin(), aggregate.end(), std::int64_t{0}, add);
        if (tasks < aggregated_tasks_min) return;
        write_aggregate(file_, label, first, aggregate);
        if (label != all_tasks_key) aggregated_labels.emplace_back(tasks, label);
      });
  if (aggregated_labels.size() < 2) return remaining_range.first;

  std::ranges::sort(aggregated_labels, std::greater{});
  aggregated_labels.resize(std::min(aggregated_labels.size(), common_labels_max));
  for (const auto& [tasks, label] : aggregated_labels) slice.common_labels.push_back(label);
  for_each_label(sum_rows(file_, range, limit, slice.common_labels),
                 [&](LabelHash label, const CountAggregate& aggregate) {
                   if (label == label_combinations_key && aggregate.size() <= combinations_max)
                     write_aggregate(file_, label, first, aggregate);
                 });
  return remaining_range.first;
}

void CountAggregateWriter::write_slice(TaskId first, const Slice& slice) {
  file_.prepare_cached("REPLACE INTO slices VALUES (?, ?, ?, ?, ?)")
      .run(first, slice.tasks, encode_labels(slice.common_labels), slice.end_times.earliest,
           slice.end_times.latest);
}

}  // namespace waybill
