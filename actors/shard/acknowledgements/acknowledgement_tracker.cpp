#include "actors/shard/acknowledgements/acknowledgement_tracker.hpp"

#include <algorithm>

#include "events/task/acknowledgement.hpp"

namespace waybill {
namespace {

/// Reading this many bytes takes a few milliseconds.
constexpr std::size_t envelope_slice_bytes = 4 * chunk_bytes;

}  // namespace

void AcknowledgementTracker::handle_due_tasks(std::size_t count_max) {
  if (match_) continue_matching();
  for (std::size_t count = 0, bytes = 0; !match_ && count < count_max && bytes < envelope_slice_bytes;
       ++count) {
    const TaskId id = shard_.index.pop_due_task(shard_.time.now);
    if (!id) break;
    const std::size_t unstored_bytes_before = shard_.log.unstored_bytes();
    skip_if_corrupt(id, [&] { bytes += handle_task(id); });
    // A small delivery can take its early verdict from a large tracking, which is then stored again.
    bytes += shard_.log.unstored_bytes() - unstored_bytes_before;
  }
  if (!match_ && !unread_tasks_.empty()) continue_reading();
}

std::size_t AcknowledgementTracker::handle_task(TaskId id) {
  if (match_) return 0;
  std::optional<Task> task = find_unread_task(id);
  if (!task) {
    shard_.matcher.handle_due_delivery(id);
    return 0;
  }
  const std::size_t size = task->spec().document()->size();
  if (size > chunk_bytes) {
    unread_tasks_.insert(id);
    return 0;
  }
  const std::string content = read_payload(shard_.log, get_task_shard(id), task->creation().content_at());
  handle_envelopes(std::move(*task), edi::read_envelopes(content));
  return size;
}

bool AcknowledgementTracker::is_waiting_for_match(TaskId id) const {
  if (!match_) return false;
  const std::optional<Task> task = find_unread_task(id);
  return task && task->spec().document()->size() <= chunk_bytes;
}

std::optional<Timestamp> AcknowledgementTracker::get_next_due() const {
  return !match_ && unread_tasks_.empty() ? shard_.index.get_next_due() : shard_.time.now;
}

std::optional<Task> AcknowledgementTracker::find_unread_task(TaskId id) const {
  std::optional<Task> task = shard_.tasks.find_task(id);
  const bool is_unread = task && is_acknowledgement_pending(task->state.acknowledgement) &&
                         !get_tracking_position(shard_.log, task->state);
  return is_unread ? task : std::nullopt;
}

void AcknowledgementTracker::continue_reading() {
  const TaskId id = reading_ ? reading_->task : *unread_tasks_.begin();
  const ShardId shard = get_task_shard(id);
  bool is_in_progress = false;
  skip_if_corrupt(id, [&] {
    // It may have been erased or restarted since the last slice.
    std::optional<Task> task = find_unread_task(id);
    if (!task) return;
    if (!reading_) reading_ = Reading{id, locate_payload(shard_.log, shard, task->creation().content_at())};
    const std::vector<Position>& chunks = reading_->content.chunks;
    std::size_t& index = reading_->chunk_index;
    for (const std::size_t end = std::min(chunks.size(), index + envelope_slice_bytes / chunk_bytes);
         index < end; ++index)
      reading_->reader.append(read_chunk(shard_.log, shard, chunks[index]));
    is_in_progress = index < chunks.size() && !reading_->reader.get_envelopes().is_incomplete;
    if (!is_in_progress) handle_envelopes(std::move(*task), std::move(reading_->reader).finish());
  });
  if (is_in_progress) return;
  reading_.reset();
  unread_tasks_.erase(id);
}

void AcknowledgementTracker::continue_matching() {
  const TaskId id = match_->inbound.id();
  bool is_in_progress = false;
  // It may have been erased or restarted since the last slice.
  skip_if_corrupt(id, [&] { is_in_progress = find_unread_task(id) && !shard_.matcher.match_slice(*match_); });
  if (!is_in_progress) match_.reset();
}

void AcknowledgementTracker::handle_envelopes(Task task, edi::Envelopes envelopes) {
  // The partner may have changed since the task ended.
  const DispatchQueue* queue = shard_.queues.find_partner(task.domain(), to_view(task.spec().partner()));
  const auto* stored_settings = queue ? queue->partner->settings->acknowledgement.get() : nullptr;
  const auto settings = stored_settings ? *stored_settings : schema::AcknowledgementSettingsT{};

  if (task.spec().is_inbound()) {
    TrackedTask inbound{std::move(task)};
    if (settings.generate)
      inbound.tracking.generated = shard_.generator.create_tasks(inbound.task, envelopes, settings);
    inbound.tracking.error = std::move(envelopes.error);
    for (edi::Verdict& verdict : envelopes.verdicts)
      inbound.tracking.received.push_back(std::make_unique<edi::Verdict>(std::move(verdict)));
    InboundMatch match{std::move(inbound)};
    if (!shard_.matcher.match_slice(match)) match_ = std::move(match);
    return;
  }
  std::optional<edi::Tracking> tracking =
      edi::make_delivery_tracking(envelopes, add_saturating(task.state.updated_at, settings.timeout_ms));
  if (tracking && settings.timeout_ms)
    return shard_.matcher.add_delivery({std::move(task), std::move(*tracking)});
  shard_.lifecycle.track_acknowledgement(shard_.tasks.activate_existing(task.state.id), {});
}

}  // namespace waybill
