// Finds the tasks that match a filter, using the index that reads the fewest rows.
#pragma once

#include <span>

#include "events/commit/frame_source.hpp"
#include "projections/state_store/count_aggregates.hpp"
#include "projections/state_store/failure_index.hpp"
#include "projections/task_status/task_filter.hpp"

namespace waybill {

/// Searches every domain.
std::vector<TaskId> query_document_tasks(ViewFile& file, FrameSource& frames, std::string_view document);

/// Create one per query, within one transaction.
class TaskSearch {
 public:
  enum class Order { oldest_first, newest_first };
  struct Match {
    TaskId id;
    GroupId group;
  };

  TaskSearch(ViewFile& file, FrameSource& frames, const TaskFilter& filter);

  /// Returns the first `limit` matches in `order` that follow the task `after`, or from the start if `after`
  /// is 0.
  std::vector<Match> find(Order order, TaskId after, std::size_t limit) &&;
  void for_each_count(const GroupVisitor& visit) &&;
  /// Visits the matches that have a failure message, until `visit` returns false.
  void for_each_failure(absl::FunctionRef<bool(const FailureEntry&)> visit) const;

 private:
  /// These two ignore `document`, `idempotency_key` and the failure fields.
  CountsByGroup count_indexed() const;
  void search_indexed();

  CountsByGroup count_by_end_time() const;
  void search_by_end_time();
  std::vector<EndTimeRange> list_candidate_ranges() const;
  TaskSearch restrict_to_range(const EndTimeRange& range, std::size_t limit) const;
  void search_end_time_range();

  CountsByGroup count_range() const;
  CountsByGroup count_labels(const LabelHashes& labels, LabelHash scanned) const;
  std::int64_t count_tasks_with_label(LabelHash label) const;

  LabelHash find_rarest_label() const;
  void drop_groups_without_labels(LabelHash rarest);
  bool is_matching_group(GroupId group) const {
    return group < matching_groups_.size() && matching_groups_[group];
  }
  bool matches(const Match& match) const;
  bool matches_except_labels(const Match& match) const;
  void narrow_range_after(TaskId id);
  Statement& prepare_ordered(std::string_view sql) const;

  /// For a filter with `document` or `idempotency_key`, which few tasks match.
  void search_candidates();
  std::vector<TaskId> list_candidates() const;
  std::vector<TaskId> list_tasks_with_key() const;
  void search_labels();
  bool search_label(LabelHash label, std::int64_t rows_max);
  bool search_first_rows();
  void search_groups();
  void truncate_to_limit();

  ViewFile& file_;
  FrameSource& frames_;
  const TaskFilter& filter_;
  Statement& select_labels_;
  const LabelHashes labels_;
  std::vector<GroupCount> groups_;
  std::vector<bool> matching_groups_;
  std::int64_t tasks_in_groups_ = 0;
  /// False within a range of ids in which every finished task has a matching end time.
  bool checks_end_time_;

  Order order_ = Order::oldest_first;
  std::size_t limit_ = 0;
  /// The range of ids that can still enter the result. `end_` is exclusive.
  TaskId first_;
  TaskId end_;
  std::vector<Match> matches_;
};

}  // namespace waybill
