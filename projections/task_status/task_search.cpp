#include "projections/task_status/task_search.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "events/message/message.hpp"
#include "events/task/keys.hpp"
#include "events/task/task.hpp"
#include "projections/state_store/label_cursor.hpp"

namespace waybill {
namespace {

/// Reading this many rows takes a few milliseconds.
constexpr std::int64_t scanned_rows_max = 10'000;
/// Checking fewer tasks than this for a label is faster than reading the label's aggregates.
constexpr std::int64_t checked_tasks_max = 1'000;
constexpr std::size_t few_groups_max = 16;
/// Reading a row by its id costs as much as scanning this many.
constexpr std::int64_t scanned_rows_per_lookup = 5;
/// With more groups, one scan of a slice's rows is faster than an index lookup per group.
constexpr std::size_t separately_counted_groups_max = 2'000;

/// Returns the group of the task `id` if it has all `labels`.
std::optional<GroupId> find_group_with_labels(Statement& select_labels, TaskId id,
                                              const LabelHashes& labels) {
  auto row = select_labels.query(id);
  if (!row.next()) return std::nullopt;
  const LabelHashes task_labels = decode_labels(row.bytes(1));
  const auto has_label = [&](LabelHash label) { return std::ranges::contains(task_labels, label); };
  return std::ranges::all_of(labels, has_label) ? std::optional<GroupId>(row.integer(0)) : std::nullopt;
}

}  // namespace

std::vector<TaskId> query_document_tasks(ViewFile& file, FrameSource& frames, std::string_view document) {
  std::vector<TaskId> ids = file.list_tasks_with_label(make_document_label(document));
  // A document without an id consists of the task with that id and its successors.
  for (TaskId id = parse_id(document).value_or(0); const auto row = file.find_task(id);) {
    const schema::Document* own_document = read_event(frames, id, row->state.created).spec()->document();
    if (!own_document || !to_view(own_document->id()).empty()) break;
    ids.push_back(id);
    id = find_successor(frames, row->state);
  }
  return ids;
}

TaskSearch::TaskSearch(ViewFile& file, FrameSource& frames, const TaskFilter& filter)
    : file_(file),
      frames_(frames),
      filter_(filter),
      select_labels_(file.prepare_cached("SELECT grp, labels FROM tasks WHERE id = ?")),
      labels_(filter.make_required_labels()),
      groups_(file.list_nonempty_groups(filter.to_group_predicate())),
      matching_groups_(groups_.empty() ? 0 : groups_.back().group + 1),
      checks_end_time_(filter.has_end_time()),
      first_(filter.get_first_id()),
      end_(filter.get_end_id()) {
  for (const auto [group, count] : groups_) {
    matching_groups_[group] = true;
    tasks_in_groups_ += count;
  }
}

std::vector<TaskSearch::Match> TaskSearch::find(Order order, TaskId after, std::size_t limit) && {
  if (groups_.empty() || limit == 0) return {};
  order_ = order;
  limit_ = limit;
  if (after) narrow_range_after(after);

  if (filter_.has_failure_fields()) {
    for_each_failure([&](const FailureEntry& entry) {
      matches_.push_back({entry.task, entry.group});
      return matches_.size() < limit_;
    });
  } else if (filter_.document || filter_.idempotency_key) {
    search_candidates();
  } else if (filter_.has_end_time()) {
    search_by_end_time();
  } else {
    search_indexed();
  }
  truncate_to_limit();
  return std::move(matches_);
}

void TaskSearch::search_indexed() {
  if (!labels_.empty()) {
    search_labels();
  } else if (groups_.size() <= few_groups_max || !search_first_rows()) {
    search_groups();
  }
}

void TaskSearch::for_each_count(const GroupVisitor& visit) && {
  if (groups_.empty()) return;
  CountsByGroup counts(matching_groups_.size());
  if (filter_.is_group_only()) {
    for (const auto [group, count] : groups_) counts[group] = count;
  } else if (filter_.has_failure_fields()) {
    for_each_failure([&](const FailureEntry& entry) {
      ++counts[entry.group];
      return true;
    });
  } else if (filter_.document || filter_.idempotency_key) {
    for (const Match& match : std::move(*this).find(Order::oldest_first, 0, SIZE_MAX)) ++counts[match.group];
  } else {
    counts = filter_.has_end_time() ? count_by_end_time() : count_indexed();
  }
  for (const GroupCount& matching : groups_) {
    if (counts[matching.group]) visit(file_.get_group(matching.group), counts[matching.group]);
  }
}

void TaskSearch::for_each_failure(absl::FunctionRef<bool(const FailureEntry&)> visit) const {
  if (groups_.empty()) return;
  const bool is_descending = order_ == Order::newest_first;
  std::vector<LabelCursor> cursors;
  for (const LabelHash label : labels_)
    cursors.emplace_back(file_, label, IdRange{first_, end_}, is_descending);
  const auto visit_if_matching = [&](const FailureEntry& entry) {
    const bool is_match =
        is_matching_group(entry.group) && filter_.matches_end_time(entry.updated_at) &&
        entry.failure_group == filter_.failure_group.value_or(entry.failure_group) &&
        std::ranges::all_of(cursors, [&](LabelCursor& cursor) { return cursor.contains(entry.task); });
    return !is_match || visit(entry);
  };
  std::vector<IdRange> ranges{{first_, end_}};
  if (filter_.document || filter_.idempotency_key) {
    ranges.clear();
    for (const TaskId id : list_candidates()) ranges.push_back({id, id + 1});
    if (is_descending) std::ranges::reverse(ranges);
  }
  const std::string search_text = filter_.message.value_or("");
  for (const IdRange range : ranges) {
    if (!scan_failures(file_, search_text, range, is_descending, visit_if_matching)) return;
  }
}

std::vector<EndTimeRange> TaskSearch::list_candidate_ranges() const {
  return list_end_time_ranges(file_, {first_, end_}, filter_.ended_after.value_or(INT64_MIN),
                              filter_.ended_before.value_or(INT64_MAX));
}

TaskSearch TaskSearch::restrict_to_range(const EndTimeRange& range, std::size_t limit) const {
  TaskSearch part = *this;
  part.matches_.clear();
  part.first_ = range.first;
  part.end_ = range.end;
  part.limit_ = limit;
  part.checks_end_time_ = !range.is_exact;
  return part;
}

CountsByGroup TaskSearch::count_by_end_time() const {
  CountsByGroup counts(matching_groups_.size());
  for (const EndTimeRange& range : list_candidate_ranges()) {
    TaskSearch part = restrict_to_range(range, SIZE_MAX);
    if (range.is_exact) {
      std::ranges::transform(counts, part.count_indexed(), counts.begin(), std::plus{});
    } else {
      part.search_end_time_range();
      for (const Match& match : part.matches_) ++counts[match.group];
    }
  }
  return counts;
}

void TaskSearch::search_by_end_time() {
  std::vector<EndTimeRange> ranges = list_candidate_ranges();
  if (order_ == Order::newest_first) std::ranges::reverse(ranges);
  for (const EndTimeRange& range : ranges) {
    if (matches_.size() >= limit_) return;
    TaskSearch part = restrict_to_range(range, limit_ - matches_.size());
    part.search_end_time_range();
    matches_.append_range(part.matches_);
  }
}

void TaskSearch::search_end_time_range() {
  if (!checks_end_time_ || !labels_.empty() ||
      tasks_in_groups_ * scanned_rows_per_lookup <
          file_.database().query_integer("SELECT sum(count) FROM groups"))
    return search_indexed();
  for (auto rows =
           prepare_ordered("SELECT id, grp, state FROM tasks WHERE id >= ? AND id < ?").query(first_, end_);
       matches_.size() < limit_ && rows.next();) {
    const Match match(rows.integer(0), rows.integer(1));
    if (is_matching_group(match.group) &&
        filter_.matches_end_time(ChecksummedState::decode(rows.bytes(2), match.id, match.group).updated_at))
      matches_.push_back(match);
  }
}

CountsByGroup TaskSearch::count_indexed() const {
  return labels_.empty() ? count_range() : count_labels(labels_, find_rarest_label());
}

CountsByGroup TaskSearch::count_range() const {
  CountsByGroup counts(matching_groups_.size());
  Statement& in_group =
      file_.prepare_cached("SELECT count(*) FROM tasks WHERE grp = ? AND id >= ? AND id < ?");
  for (const auto [first, end] : sum_aggregates(file_, {}, {first_, end_}, counts)) {
    if (groups_.size() > separately_counted_groups_max) {
      for (auto rows =
               file_.prepare_cached("SELECT grp FROM tasks WHERE id >= ? AND id < ?").query(first, end);
           rows.next();) {
        if (const GroupId group = rows.integer(0); group < counts.size()) ++counts[group];
      }
      continue;
    }
    for (const GroupCount& matching : groups_) {
      if (auto row = in_group.query(matching.group, first, end); row.next())
        counts[matching.group] += row.integer(0);
    }
  }
  return counts;
}

/// Counts the tasks that have all `labels`. Where no aggregate exists, it scans the rows of the label
/// `scanned`.
CountsByGroup TaskSearch::count_labels(const LabelHashes& required_labels, LabelHash scanned) const {
  CountsByGroup counts(matching_groups_.size());
  for (const IdRange range : sum_aggregates(file_, required_labels, {first_, end_}, counts)) {
    for (LabelCursor cursor(file_, scanned, range); const TaskId id = cursor.next();) {
      const std::optional<GroupId> group = find_group_with_labels(select_labels_, id, required_labels);
      if (group && *group < counts.size()) ++counts[*group];
    }
  }
  return counts;
}

std::int64_t TaskSearch::count_tasks_with_label(LabelHash label) const {
  const CountsByGroup counts = count_labels({label}, label);
  return std::reduce(counts.begin(), counts.end());
}

LabelHash TaskSearch::find_rarest_label() const {
  LabelHash rarest = labels_.front();
  if (labels_.size() == 1) return rarest;
  std::int64_t fewest = INT64_MAX;
  for (LabelHash label : labels_) {
    if (const std::int64_t tasks = count_tasks_with_label(label); tasks < fewest) {
      fewest = tasks;
      rarest = label;
    }
  }
  return rarest;
}

void TaskSearch::drop_groups_without_labels(LabelHash rarest) {
  const CountsByGroup counts = count_labels(labels_, rarest);
  std::erase_if(groups_, [&](const GroupCount& candidate) {
    if (counts[candidate.group]) return false;
    matching_groups_[candidate.group] = false;
    tasks_in_groups_ -= candidate.count;
    return true;
  });
}

bool TaskSearch::matches_except_labels(const Match& match) const {
  return is_matching_group(match.group) &&
         (!checks_end_time_ || filter_.matches_end_time(file_.find_task(match.id).value().state.updated_at));
}

bool TaskSearch::matches(const Match& match) const {
  return matches_except_labels(match) &&
         (labels_.empty() || find_group_with_labels(select_labels_, match.id, labels_));
}

void TaskSearch::narrow_range_after(TaskId id) {
  if (order_ == Order::newest_first) {
    end_ = std::min(end_, id);
  } else {
    first_ = std::max(first_, id + 1);
  }
}

Statement& TaskSearch::prepare_ordered(std::string_view sql) const {
  return file_.prepare_cached(
      fmt::format("{} ORDER BY 1 {}", sql, order_ == Order::newest_first ? "DESC" : "ASC"));
}

/// A key's label includes its domain and partner, so each such pair among the groups is looked up. That saves
/// most tasks a second label.
std::vector<TaskId> TaskSearch::list_tasks_with_key() const {
  const std::string& key = *filter_.idempotency_key;
  std::vector<TaskId> ids = file_.list_tasks_with_label(make_mediated_key_label(key));
  // The tasks of a message have its key only as their document's id.
  ids.append_range(query_document_tasks(file_, frames_, derive_document_id(key)));
  std::set<std::string> scoped_keys;
  for (const GroupCount& matching : groups_) {
    const TaskGroup& group = file_.get_group(matching.group);
    scoped_keys.insert(make_scoped_key(group.domain, group.partner, "", key));
  }
  for (const std::string& scoped_key : scoped_keys)
    ids.append_range(file_.list_tasks_with_label(make_key_label(scoped_key)));
  return ids;
}

/// In ascending order.
std::vector<TaskId> TaskSearch::list_candidates() const {
  std::vector<TaskId> ids =
      filter_.document ? query_document_tasks(file_, frames_, *filter_.document) : list_tasks_with_key();
  if (filter_.document && filter_.idempotency_key)
    std::erase_if(
        ids, [with_key = list_tasks_with_key()](TaskId id) { return !std::ranges::contains(with_key, id); });
  std::erase_if(ids, [&](TaskId id) { return id < first_ || id >= end_; });
  std::ranges::sort(ids);
  return ids;
}

void TaskSearch::search_candidates() {
  for (const TaskId id : list_candidates()) {
    const auto row = file_.find_task(id);
    if (row && matches({id, row->group})) matches_.push_back({id, row->group});
  }
}

void TaskSearch::search_labels() {
  LabelHash rarest = find_rarest_label();
  if (search_label(rarest, std::min(tasks_in_groups_, scanned_rows_max))) return;
  if (tasks_in_groups_ > checked_tasks_max) drop_groups_without_labels(rarest);
  if (tasks_in_groups_ <= checked_tasks_max || tasks_in_groups_ < count_tasks_with_label(rarest))
    return search_groups();
  search_label(rarest, INT64_MAX);
}

/// Returns whether the search completed within `rows_max` rows.
bool TaskSearch::search_label(LabelHash label, std::int64_t rows_max) {
  LabelCursor cursor(file_, label, {first_, end_}, order_ == Order::newest_first);
  for (std::int64_t read = 0; read < rows_max; ++read) {
    const TaskId id = matches_.size() < limit_ ? cursor.next() : 0;
    if (!id) return true;
    const std::optional<GroupId> group = find_group_with_labels(select_labels_, id, labels_);
    if (group && matches_except_labels({id, *group})) matches_.push_back({id, *group});
    narrow_range_after(id);
  }
  return false;
}

/// If many groups match, most tasks do, so a short scan usually fills the page. Returns whether it did.
bool TaskSearch::search_first_rows() {
  auto rows = prepare_ordered("SELECT id, grp FROM tasks WHERE id >= ? AND id < ?").query(first_, end_);
  for (std::int64_t read = 0; read < scanned_rows_max; ++read) {
    if (matches_.size() == limit_ || !rows.next()) return true;
    const Match match(rows.integer(0), rows.integer(1));
    if (matches(match)) matches_.push_back(match);
    narrow_range_after(match.id);
  }
  return false;
}

void TaskSearch::search_groups() {
  Statement& in_group = prepare_ordered("SELECT id FROM tasks WHERE grp = ? AND id >= ? AND id < ?");
  const bool newest_first = order_ == Order::newest_first;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    // Newer groups tend to hold newer tasks, so this order narrows the id range soonest.
    const GroupId group = groups_[newest_first ? groups_.size() - 1 - index : index].group;
    const std::size_t previous_count = matches_.size();
    for (auto rows = in_group.query(group, first_, end_);
         matches_.size() - previous_count < limit_ && rows.next();) {
      const Match match(rows.integer(0), group);
      if (matches(match)) matches_.push_back(match);
    }
    if (matches_.size() > previous_count && matches_.size() >= limit_) {
      truncate_to_limit();
      (newest_first ? first_ : end_) = matches_.back().id;
    }
  }
}

void TaskSearch::truncate_to_limit() {
  std::ranges::sort(matches_, [this](const Match& left, const Match& right) {
    return order_ == Order::newest_first ? left.id > right.id : left.id < right.id;
  });
  if (matches_.size() > limit_) matches_.resize(limit_);
}

}  // namespace waybill
