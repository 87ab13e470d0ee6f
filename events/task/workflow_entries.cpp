#include "events/task/workflow_entries.hpp"

#include "events/support/limits.hpp"

namespace waybill {
namespace {

/// Verifies the payload, since it may come from an archive file or an evidence bundle.
template <class Table>
std::optional<typename Table::NativeTableType> read_workflow_payload(FrameSource& frames, TaskId task,
                                                                     Position position) {
  const std::string bytes = read_payload(frames, get_task_shard(task), position);
  if (bytes.empty()) return std::nullopt;
  if (!flatbuffers::Verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size())
           .VerifyBuffer<Table>(nullptr))
    throw CorruptionError("a workflow payload of task " + format_id(task) + " is malformed");
  return unpack<Table>(bytes);
}

void read_child_outcome(FrameSource& frames, Position position, WorkflowEntry& entry) try {
  const schema::Event& end = read_event(frames, entry.task, position);
  entry.child_status = end.status();
  entry.message = to_view(end.message());
  const Position output_at = end.output_at();
  if (locate_payload(frames, get_task_shard(entry.task), output_at).size <= limits::entry_value_bytes_max)
    entry.value = read_payload(frames, get_task_shard(entry.task), output_at);
  entry.is_value_omitted = output_at && entry.value.empty();
} catch (const RedactedFrameError&) {
  entry.is_value_omitted = true;
}

}  // namespace

std::optional<WorkflowEntry> read_stored_entry(FrameSource& frames, TaskId task, Position position) {
  const schema::Event& event = read_event(frames, task, position);
  if (event.type() != EventType::Checkpointed && event.type() != EventType::Signaled) return std::nullopt;
  const std::uint32_t seq = event.seq();
  const Timestamp at = event.at();
  std::optional<WorkflowEntry> entry =
      read_workflow_payload<schema::WorkflowEntry>(frames, task, event.workflow_at());
  if (!entry) return std::nullopt;
  entry->seq = seq;
  entry->at = at;
  return entry;
}

std::optional<WorkflowEntry> read_entry(FrameSource& frames, TaskId task, Position position) {
  const schema::Event& event = read_event(frames, task, position);
  WorkflowEntry entry{.seq = event.seq(), .at = event.at(), .type = schema::EntryType::interrupt};
  if (event.type() == EventType::InterruptRequested) return entry;
  if (!event.child_event_at()) return read_stored_entry(frames, task, position);
  entry.type = schema::EntryType::child;
  entry.task = parse_stored_id(event.other_task());
  read_child_outcome(frames, event.child_event_at(), entry);
  return entry;
}

schema::SuspensionT read_suspension(FrameSource& frames, const TaskState& task) {
  return read_workflow_payload<schema::Suspension>(frames, task.id,
                                                   read_event(frames, task.id, task.outcome).workflow_at())
      .value_or(schema::SuspensionT{});
}

}  // namespace waybill
