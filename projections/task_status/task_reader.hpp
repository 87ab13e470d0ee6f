// Queries that look up, list and count tasks.
#pragma once

#include "events/commit/frame_source.hpp"
#include "projections/state_store/page.hpp"
#include "projections/state_store/view_file.hpp"
#include "projections/task_status/task_filter.hpp"

namespace waybill {

class TaskReader {
 public:
  TaskReader(ViewFile& file, FrameSource& frames) : file_(file), frames_(frames) {}

  ViewFile& file() { return file_; }
  /// For describe_task, read_history, read_log and payloads.
  FrameSource& frames() { return frames_; }

  std::optional<TaskState> find_task(TaskId id);
  /// The strings in the result are valid as long as the reader is.
  std::optional<TaskGroup> find_task_group(TaskId id);
  /// Newest first. A malformed `cursor` throws RequestError.
  Page<TaskState> list_tasks(const TaskFilter& filter, std::size_t limit, std::string_view cursor = {});
  /// Returns the first `limit` matching ids above `after`, oldest first.
  std::vector<TaskId> list_ids_after(const TaskFilter& filter, TaskId after, std::size_t limit);
  /// Oldest first.
  std::vector<TaskId> list_children(TaskId parent, std::size_t limit = SIZE_MAX);
  /// See `query_first_in_sequence` in relation_index.hpp.
  TaskId find_first_in_sequence(std::uint64_t sequence_id);
  /// Oldest first. A document without an id is identified by the id of its first task.
  std::vector<TaskState> list_document_tasks(std::string_view domain, std::string_view document);

  std::vector<std::string> list_archive_files(std::string_view domain);

  void for_each_count(const TaskFilter& filter, const GroupVisitor& visit);
  /// Visits each group of waiting tasks with the age of its oldest task that is due at `now`.
  void for_each_oldest_waiting(const TaskFilter& filter, Timestamp now,
                               const std::function<void(const TaskGroup&, Millis age)>& visit);

 private:
  ViewFile& file_;
  FrameSource& frames_;
};

}  // namespace waybill
