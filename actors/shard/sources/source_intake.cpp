#include "actors/shard/sources/source_intake.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "events/source/offsets.hpp"
#include "events/source/record.hpp"

namespace waybill {
namespace {

/// The tasks that share one change of offsets. With the largest spec and the change, they fit a Step.
constexpr std::size_t offset_group_bytes_max = 128 * 1024;
constexpr std::size_t sufficient_backlog_tasks = 4'000;
/// A worker runs no attempt between its report and its next claim.
constexpr Millis recent_claim_ms = 1'000;

/// `queue` is null if the target has none.
std::string find_pause_reason(const DispatchQueue* queue, const schema::IngestT& ingest, bool is_overloaded) {
  if (is_overloaded) return "tasks arrive faster than they can be stored";
  if (!queue || queue->unfinished_count < ingest.backlog_max) return {};
  return fmt::format("the target has {} unfinished tasks, and backlog_max is {}", queue->unfinished_count,
                     ingest.backlog_max);
}

}  // namespace

/// Keeps a commit open from a task's Created until its offset has been written.
class SourceIntake::OffsetWriter {
 public:
  OffsetWriter(CommitLog& log, Entity& source, const ChangeContext& context)
      : log_(log), source_(source), context_(context) {
    for (const auto& message : source.partial_messages)
      partial_messages_[message->next.partition()] = *message;
  }

  void add_offset(const schema::SourceOffset& offset) {
    pending_[offset.partition()] = offset;
    if (!partial_messages_.empty()) partial_messages_.erase(offset.partition());
  }

  /// The message of the record before `next` has its task for `subscriber`.
  void add_cursor(const schema::SourceOffset& next, const Subscriber& subscriber) {
    schema::PartialMessageT& message = partial_messages_[next.partition()];
    message.next = next;
    message.cursor = make_fan_out_cursor(subscriber);
  }

  /// Null unless a crash has interrupted the message of the record before `next`.
  std::unique_ptr<schema::FanOutCursorT> find_cursor(const schema::SourceOffset& next) const {
    const auto found = partial_messages_.find(next.partition());
    const bool is_same_record = found != partial_messages_.end() &&
                                found->second.next.offset() == next.offset() &&
                                found->second.next.record_timestamp() == next.record_timestamp();
    return is_same_record ? clone(found->second.cursor) : nullptr;
  }

  /// The next `flush` writes to the current commit. Call it within a Step.
  void hold_commit() {
    if (step_) return;
    step_.emplace(log_);
    unstored_bytes_before_ = log_.unstored_bytes();
  }

  void release_commit() {
    if (step_) flush();
  }

  /// Call it before a task's payload is stored, because a large one spans commits.
  void reserve_bytes(std::size_t payload_bytes) {
    if (log_.unstored_bytes() - unstored_bytes_before_ + payload_bytes > offset_group_bytes_max)
      release_commit();
  }

  void flush() {
    if (pending_.empty() && !step_) return;
    EntityChange change = make_change(ChangeType::put, source_, context_);
    for (const schema::SourceOffset& offset : pending_ | std::views::values)
      change.entity->source_offsets.push_back(offset);
    change.entity->partial_messages.clear();
    for (const schema::PartialMessageT& message : partial_messages_ | std::views::values)
      change.entity->partial_messages.push_back(std::make_unique<schema::PartialMessageT>(message));
    log_.append(FrameKind::change, change);
    apply(source_, change);
    pending_.clear();
    step_.reset();
  }

 private:
  CommitLog& log_;
  Entity& source_;
  const ChangeContext context_;
  std::optional<CommitLog::Step> step_;
  std::size_t unstored_bytes_before_ = 0;
  std::map<std::int32_t, schema::SourceOffset> pending_;
  std::map<std::int32_t, schema::PartialMessageT> partial_messages_;
};

void SourceIntake::load(Entity source) {
  std::pair key{source.domain, source.name};
  sources_[std::move(key)] = std::move(source);
}

Reply SourceIntake::handle_request(const Request& request, schema::IngestT& ingest, bool is_overloaded) {
  const std::string name = fmt::format("{}/{}", ingest.source, ingest.topic);
  Entity& source = sources_[{request.domain, name}];
  source.subject = EntityType::source;
  source.domain = request.domain;
  source.name = name;
  check_source_entries(source.source_offsets, ingest);

  Reply reply;
  schema::IntakeT& intake = *(reply.intake = std::make_unique<schema::IntakeT>());
  const DispatchQueue* target = queues_.find_partner(request.domain, ingest.partner);
  if (!ingest.partner.empty() && (!target || target->partner->settings->url.empty())) {
    intake.target_error = fmt::format("partner {} {} in domain {}", ingest.partner,
                                      target ? "has no url" : "does not exist", request.domain);
    // Offsets are still stored, so that a source that starts at `latest` misses nothing meanwhile.
    if (std::ranges::any_of(ingest.entries, [](const auto& entry) { return entry->task != nullptr; }))
      throw RequestError(ErrorKind::invalid_request, "unknown_partner", intake.target_error);
  }
  intake.task_count = store_entries(request, ingest, source);
  const DispatchQueue* queue = queues_.find(request.domain, ingest.service, ingest.partner);
  intake.is_ahead =
      queue && queue->unfinished_count > sufficient_backlog_tasks &&
      (queue->running_count || time_.steady < queue->recent_workers[0].second + recent_claim_ms);
  if (ingest.entries.empty()) intake.offsets = source.source_offsets;
  if (intake.target_error.empty()) intake.pause_reason = find_pause_reason(queue, ingest, is_overloaded);
  return reply;
}

std::size_t SourceIntake::store_entries(const Request& request, schema::IngestT& ingest, Entity& source) {
  OffsetWriter offsets(log_, source, {time_.now, request.by});
  std::size_t task_count = 0;
  for (const auto& entry : ingest.entries) {
    if (entry->task && !entry->task->spec->message_type.empty()) {
      task_count += publish_record(request, *entry, offsets);
    } else if (entry->task) {
      create_record_task(request, *entry, offsets);
      ++task_count;
    }
    offsets.add_offset(entry->next);
  }
  offsets.flush();
  return task_count;
}

std::size_t SourceIntake::publish_record(const Request& request, schema::SourceEntryT& entry,
                                         OffsetWriter& offsets) {
  offsets.reserve_bytes(entry.task->content.size());
  const auto on_created = [&](const Subscriber& subscriber) {
    offsets.add_cursor(entry.next, subscriber);
    offsets.hold_commit();
    offsets.reserve_bytes(0);
  };
  try {
    return publisher_.resume_message(request.domain, *entry.task, request.by,
                                     offsets.find_cursor(entry.next).get(), std::cref(on_created));
  } catch (const RequestError& error) {
    mark_record_unusable(entry, std::move(entry.task->content), error.what());
  }
  create_record_task(request, entry, offsets);
  return 1;
}

void SourceIntake::create_record_task(const Request& request, schema::SourceEntryT& entry,
                                      OffsetWriter& offsets) {
  schema::SubmissionT& task = *entry.task;
  offsets.reserve_bytes(task.input.size() + task.content.size());
  const auto on_created = [&](TaskId id) {
    if (!entry.error.empty()) lifecycle_.fail_unstarted(tasks_.activate_existing(id), {entry.error});
    offsets.hold_commit();
  };
  creator_.create_task(creator_.make_validator(request.domain), request.domain, task, request.by,
                       std::cref(on_created));
  tasks_.passivate_idle_tasks();
}

}  // namespace waybill
