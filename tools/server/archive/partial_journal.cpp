#include "tools/server/archive/partial_journal.hpp"

#include <fmt/format.h>

#include "events/commit/erasable_bytes.hpp"
#include "events/support/limits.hpp"
#include "events/task/task.hpp"
#include "events/task/task_frames.hpp"
#include "schemas/entity_generated.h"

namespace waybill::archive {
namespace {

template <class Table>
bool is_buffer_of(std::string_view body) {
  return flatbuffers::Verifier(reinterpret_cast<const std::uint8_t*>(body.data()), body.size())
      .VerifyBuffer<Table>(nullptr);
}

bool is_valid_time(Timestamp time) { return time >= 0 && time <= timestamp_max; }

/// The verifier checks only the alignment of a vector's length.
template <class Element>
bool is_aligned_to_8(const flatbuffers::Vector<Element>* vector) {
  return !vector || vector->size() == 0 || reinterpret_cast<std::uintptr_t>(vector->Data()) % 8 == 0;
}

bool is_partner_change(const schema::Change& change) {
  const schema::Entity* entity = change.entity();
  return entity && entity->partner() && !entity->schedule() && is_valid_time(change.at()) &&
         (!entity->runtime_state() || is_aligned_to_8(entity->runtime_state()->gap_tasks()));
}

Frame unwrap_frame(const Frame& frame) {
  return frame.kind == FrameKind::relocated ? parse_relocated_frame(frame) : frame;
}

/// Also false for the kinds that no partial copy has.
bool has_valid_body(const Frame& stored) {
  if (!is_well_formed(stored.kind, stored.body)) return false;
  const Frame frame = unwrap_frame(stored);
  switch (frame.kind) {
    case FrameKind::event:
    case FrameKind::log_chunk:
    case FrameKind::payload:
      return true;
    case FrameKind::chunk_list:
      return is_buffer_of<schema::ChunkList>(frame.body) &&
             is_aligned_to_8(get_root<schema::ChunkList>(frame.body).chunks());
    case FrameKind::change:
      return is_buffer_of<schema::Change>(frame.body) &&
             is_partner_change(get_root<schema::Change>(frame.body));
    case FrameKind::format_barrier:
      return is_buffer_of<schema::FormatBarrier>(frame.body);
    case FrameKind::redaction:
      return is_buffer_of<schema::Redaction>(frame.body) &&
             is_aligned_to_8(get_root<schema::Redaction>(frame.body).erased()) &&
             is_aligned_to_8(get_root<schema::Redaction>(frame.body).removed());
    default:
      return false;
  }
}

[[noreturn]] void throw_invalid_frame(Position position, std::string_view cause) {
  throw CorruptionError(fmt::format("the frame at byte {} of commit {} {}", get_byte_offset(position),
                                    get_commit_number(position), cause));
}

bool has_required_fields(const schema::Event& event) {
  if (const schema::TaskSpec* spec = event.spec();
      spec && (spec->kind() == schema::Kind::unset || spec->kind() > schema::Kind::MAX))
    return false;
  return event.type() <= EventType::MAX &&
         (event.type() == EventType::Created) == (event.spec() != nullptr) &&
         (event.type() != EventType::Progressed || event.progress()) && is_valid_time(event.at());
}

}  // namespace

CommitPtr open_partial_commit(std::string bytes) {
  const CommitPtr commit = Commit::open(std::move(bytes));
  if (commit->header().format() == 1 && !commit->header().is_compacted())
    throw CorruptionError(fmt::format("commit {} has format 1 and no slots", commit->number()));
  commit->for_each_frame([](const Frame& frame) {
    if (!has_valid_body(frame)) throw_invalid_frame(frame.position, "is malformed");
  });
  return commit;
}

void for_each_unwrapped_frame(const Commit& commit, absl::FunctionRef<void(const Frame&)> visit) {
  commit.for_each_frame([&](const Frame& frame) { visit(unwrap_frame(frame)); });
}

void PartialJournal::add_commit(const Commit& commit) {
  commit.for_each_frame([&](const Frame& stored) {
    const Frame frame = unwrap_frame(stored);
    entries_[frame.position] = {
        stored.position, static_cast<std::uint32_t>(get_frame_bytes(stored).data() - commit.bytes().data()),
        static_cast<std::uint32_t>(frame.body.size()), frame.kind};
  });
}

std::map<TaskId, TaskState> PartialJournal::fold_tasks() {
  std::map<TaskId, TaskState> tasks;
  for (const auto& [position, entry] : entries_) {
    if (entry.kind == FrameKind::event) fold_event(read_frame(shard_, position), tasks);
    if (entry.kind == FrameKind::log_chunk) fold_log_chunk(read_frame(shard_, position), tasks);
  }
  return tasks;
}

void PartialJournal::fold_event(const Frame& frame, std::map<TaskId, TaskState>& tasks) {
  const auto& event = get_root<schema::Event>(frame.body);
  const TaskId id = parse_stored_id(event.task());
  if (!frame.position || !id || get_task_shard(id) != shard_ || !has_required_fields(event))
    throw_invalid_frame(frame.position, "is not a valid event");
  TaskState& task = tasks[id];
  if (frame.previous != task.last || event.seq() != task.seq + 1 ||
      (event.type() == EventType::Created) != (task.seq == 0)) {
    throw CorruptionError(fmt::format("event {} of task {} is missing", task.seq + 1, format_id(id)));
  }
  apply(task, event, frame.position);
  for (const Position payload : get_payload_positions(event)) {
    if (entries_.contains(payload) && !is_valid_payload(payload))
      throw CorruptionError(fmt::format("a payload of task {} is incomplete", format_id(id)));
  }
}

void PartialJournal::fold_log_chunk(const Frame& frame, std::map<TaskId, TaskState>& tasks) const {
  const auto& chunk = get_root<schema::LogChunk>(frame.body);
  const auto task = tasks.find(chunk.task());
  if (task == tasks.end() || frame.previous != task->second.last_log_chunk ||
      (chunk.head_end() &&
       (chunk.head_end() > frame.position || !find_entry(chunk.head_end(), FrameKind::log_chunk)))) {
    throw_invalid_frame(frame.position, "is a log chunk whose predecessor is missing");
  }
  apply_log_chunk(task->second, frame.position);
}

bool PartialJournal::is_valid_payload(Position position) {
  if (!find_entry(position, FrameKind::chunk_list)) return find_entry(position, FrameKind::payload);
  const auto list = unpack<schema::ChunkList>(read_frame(shard_, position).body);
  std::uint64_t size = 0;
  for (const Position chunk : list.chunks) {
    const FrameEntry* entry = find_entry(chunk, FrameKind::payload);
    if (!entry) return false;
    size += entry->body_size;
  }
  return !list.chunks.empty() && size == list.size && size <= limits::document_bytes_max;
}

void PartialJournal::check_task_data(const TaskState& task, absl::FunctionRef<bool(Position)> is_ordered) {
  // A copy of an erased task also omits the payloads that remain for other tasks, which no Redaction lists.
  const Frame created = read_frame(shard_, task.created);
  if (task.is_erased || (created.is_erased() && is_ordered(created.extent.begin()))) return;
  const auto throw_missing_data = [&](std::string_view state) {
    throw CorruptionError(
        fmt::format("data of task {} is {}, but no erasure is recorded for it", format_id(task.id), state));
  };
  for_each_task_frame(*this, task, [&](const Frame& frame, Position) {
    if (frame.is_erased() && !is_ordered(frame.extent.begin())) throw_missing_data("erased");
    if (frame.kind != FrameKind::event) return;
    const schema::Event& event = read_event(*this, task.id, frame.position);
    for (const Position payload : get_payload_positions(event)) {
      // An export omits a delivery's headers.
      if (payload && payload != event.headers_at() && !entries_.contains(payload))
        throw_missing_data("missing");
    }
  });
}

std::vector<Position> PartialJournal::list_positions(FrameKind kind) const {
  std::vector<Position> positions;
  for (const auto& [position, entry] : entries_) {
    if (entry.kind == kind) positions.push_back(position);
  }
  return positions;
}

Frame PartialJournal::read_frame(ShardId shard, Position position) {
  const auto found = entries_.find(position);
  if (shard != shard_ || found == entries_.end()) throw RedactedFrameError(shard, position);
  const FrameEntry& entry = found->second;
  const CommitNumber number = get_commit_number(entry.stored_position);
  if (!current_commit_ || current_commit_->number() != number) current_commit_ = load_commit_(number);
  return unwrap_frame(parse_frame(current_commit_->bytes().substr(entry.byte_offset), entry.stored_position));
}

const PartialJournal::FrameEntry* PartialJournal::find_entry(Position position, FrameKind kind) const {
  const auto found = entries_.find(position);
  return found != entries_.end() && found->second.kind == kind ? &found->second : nullptr;
}

}  // namespace waybill::archive
