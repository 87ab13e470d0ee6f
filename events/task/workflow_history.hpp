// An index of a workflow's checkpoints, signals, child ends and interrupts, and the rules for adding to them.
#pragma once

#include <span>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include "events/support/request_error.hpp"
#include "events/task/workflow_entries.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// It is derived from the task's events, and has no entry that a restart has discarded. Values stay in the
/// journal.
class WorkflowHistory {
 public:
  struct Step {
    /// Of its first checkpoint, and of its result. The second is 0 until it has one.
    std::uint32_t first_seq = 0, result_seq = 0;
    /// Of the result of the step that its first checkpoint names as `cause`, or 0.
    std::uint32_t cause_seq = 0;
    std::uint32_t last_wait = 0;
    schema::StepStatus status = schema::StepStatus::waiting;
  };
  struct PageRequest {
    std::uint32_t after = 0;
    /// Omits the checkpoints of the attempt with this seq, since its worker has them. 0 omits none.
    std::uint32_t attempt_seq = 0;
    std::size_t entry_count_max = 1'000;
    /// The page ends with the entry that reaches this size.
    std::size_t bytes_max = 4 << 20;
  };

  /// Reads only the events of `task` that the index lacks.
  void update(FrameSource& frames, const TaskState& task);
  /// Like `update`, if the index lacks only the task's latest event, the Checkpointed of `checkpoint`.
  /// Otherwise it does nothing.
  void add_checkpoint(const TaskState& task, const WorkflowEntry& checkpoint);

  /// Null if the step has no checkpoint.
  const Step* find_step(std::string_view name) const;
  /// The seq of the signal with this idempotency key, or 0.
  std::uint32_t find_signal(std::string_view idempotency_key) const;
  bool has_child(TaskId child) const { return children_.contains(child); }
  /// An estimate.
  std::size_t get_memory_bytes() const { return items_.size() * 2 * sizeof(Item) + 2 * key_bytes_; }

  /// The first write wins, so this omits those that repeat a stored checkpoint or an earlier one of the list.
  /// Throws a RequestError if the others exceed a limit.
  absl::InlinedVector<const WorkflowEntry*, 4> select_new_checkpoints(
      std::span<const std::unique_ptr<WorkflowEntry>> checkpoints) const;
  /// Throws a RequestError if `signal` exceeds a limit.
  void check_signal_limits(const WorkflowEntry& signal) const;

  schema::WorkflowPageT read_page(FrameSource& frames, const PageRequest& request) const;
  /// For a claim: all of a short history, or the end of a long one. So a claim's cost does not grow with it.
  schema::WorkflowPageT read_tail(FrameSource& frames) const;

 private:
  struct Item {
    Position position = 0;
    std::uint32_t seq = 0;
    std::uint32_t bytes = 0;
    schema::EntryType type = {};
    schema::StepStatus status = {};
    std::uint32_t wait = 0;
    std::uint32_t cause_seq = 0;
    TaskId child = 0;
    /// A step's name, or a signal's idempotency key.
    std::string key;
  };

  void apply_event(FrameSource& frames, Position position);
  void add_entry(const WorkflowEntry& entry, Position position, std::uint32_t seq);
  void add_item(Item item);
  void apply_restart(std::uint32_t step_seq, bool discards_results);
  void check_history_bytes(std::size_t added_bytes) const;

  TaskId task_ = 0;
  Position last_position_ = 0;
  std::uint32_t last_seq_ = 0, run_ = 0, generation_ = 0;
  /// In the order of their seq. The members below are derived from them.
  std::vector<Item> items_;
  absl::flat_hash_map<std::string, Step> steps_;
  absl::flat_hash_map<std::string, std::uint32_t> signal_seqs_;
  absl::flat_hash_set<TaskId> children_;
  std::size_t checkpoint_count_ = 0, signal_count_ = 0, bytes_ = 0, key_bytes_ = 0;
};

inline std::size_t get_page_bytes(const schema::WorkflowPageT& page) {
  std::size_t bytes = 0;
  for (const auto& entry : page.entries) bytes += sizeof *entry + get_entry_bytes(*entry);
  return bytes;
}

}  // namespace waybill
