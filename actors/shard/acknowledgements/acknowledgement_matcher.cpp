#include "actors/shard/acknowledgements/acknowledgement_matcher.hpp"

#include <algorithm>

#include "events/support/text.hpp"
#include "events/task/acknowledgement.hpp"

namespace waybill {
namespace {

using edi::Relation;

/// For one control number. It bounds the work that a partner's unmatched acknowledgements can cause.
constexpr int early_candidates_max = 100;
/// The work of one slice, in lookups of a small delivery. It takes about 10 ms.
constexpr std::size_t slice_lookups_max = 250;
/// Loading and storing this many envelopes costs about as much as one lookup.
constexpr std::size_t envelopes_per_lookup = 10;

edi::IndexKeys get_index_keys(const Task& task) { return {task.domain(), to_view(task.spec().partner())}; }

/// Whether `delivery` takes a verdict that arrived before it was DONE.
bool takes_early_verdict(const TrackedTask& delivery, TaskId inbound, const edi::Verdict& verdict) {
  if (!edi::is_available(verdict)) return false;
  const Relation relation = edi::get_relation(delivery.tracking, verdict);
  if (!verdict.task) return relation < Relation::answered;
  // It was taken for a repeat, but this delivery reuses the control number and existed when it arrived.
  return relation == Relation::awaiting && verdict.task != delivery.id() && delivery.id() < inbound;
}

/// Whether the delivery's latest event ends its keys with the due time that `store_update` appends.
bool is_due_for_early_verdict(FrameSource& frames, const TrackedTask& delivery) {
  const auto* keys = read_event(frames, delivery.id(), delivery.task.state.last).tracking_keys();
  return keys && keys->size() && *keys->rbegin() <= static_cast<std::uint64_t>(timestamp_max);
}

/// Whether `delivery` already has `verdict` as a repeat from `inbound`, whose match a crash interrupted.
bool has_stored_repeat(const TrackedTask& delivery, TaskId inbound, const edi::Verdict& verdict) {
  return std::ranges::any_of(delivery.tracking.envelopes, [&](const auto& envelope) {
    return std::ranges::any_of(envelope->verdicts, [&](const auto& stored) {
      return stored->is_repeat && stored->task == inbound && stored->identity == verdict.identity;
    });
  });
}

/// Links the two tasks. Returns whether the verdict rejects an envelope anew.
bool match_verdict(TrackedTask& delivery, const Task& inbound, edi::Verdict& verdict) {
  const Relation relation = edi::get_relation(delivery.tracking, verdict);
  verdict.is_repeat =
      relation == Relation::answered ||
      (relation == Relation::duplicate && has_stored_repeat(delivery, inbound.state.id, verdict));
  verdict.task = delivery.id();
  edi::Verdict response = verdict;
  response.task = inbound.state.id;
  response.at = inbound.creation().at();
  return edi::add_verdict(delivery.tracking, response);
}

}  // namespace

void AcknowledgementMatcher::add_delivery(const TrackedTask& delivery) const {
  store_update(prepare_update(delivery, EventType::EnvelopeRead, delivery.tracking.error));
}

bool AcknowledgementMatcher::match_slice(InboundMatch& match) const {
  TrackedTask& inbound = match.inbound;
  const edi::IndexKeys keys = get_index_keys(inbound.task);
  // Consecutive verdicts for one delivery share an event, so a slice never ends between them.
  std::optional<TrackedTask> delivery;
  std::vector<std::uint64_t> added_verdict_keys;
  const edi::Verdict* rejection = nullptr;
  const auto store_delivery = [&] {
    if (added_verdict_keys.empty()) return;
    // If the delivery had no early verdict to take, only the envelopes that have changed can have one now.
    if (is_due_for_early_verdict(log, *delivery)) added_verdict_keys.clear();
    store_update(prepare_acknowledged(*delivery, std::exchange(rejection, nullptr)), added_verdict_keys);
    added_verdict_keys.clear();
  };
  for (std::size_t lookup_count = 0; match.verdict_index < inbound.tracking.received.size();
       ++match.verdict_index) {
    edi::Verdict& verdict = *inbound.tracking.received[match.verdict_index];
    if (!delivery || edi::get_relation(delivery->tracking, verdict) >= Relation::answered) {
      store_delivery();
      if (lookup_count++ >= slice_lookups_max) return false;
      delivery = find_delivery(keys, verdict, match.bounds);
      if (!delivery) continue;
      lookup_count += delivery->tracking.envelopes.size() / envelopes_per_lookup;
    }
    if (edi::get_relation(delivery->tracking, verdict) != Relation::duplicate)
      added_verdict_keys.push_back(keys.make_delivery_key(verdict, Relation::none));
    if (match_verdict(*delivery, inbound.task, verdict)) rejection = &verdict;
  }
  store_delivery();
  store_update(prepare_update(inbound, EventType::EnvelopeRead, inbound.tracking.error));
  return true;
}

void AcknowledgementMatcher::handle_due_delivery(TaskId id) const {
  std::optional<TrackedTask> delivery = find_tracked_task(id);
  if (!delivery) return;
  edi::Tracking& tracking = delivery->tracking;
  if (std::optional<TrackedTask> inbound = find_early_inbound(*delivery)) {
    const edi::Verdict* rejection = nullptr;
    for (const auto& verdict : inbound->tracking.received) {
      if (takes_early_verdict(*delivery, inbound->id(), *verdict) &&
          match_verdict(*delivery, inbound->task, *verdict))
        rejection = verdict.get();
    }
    Update inbound_update = prepare_update(*inbound, EventType::Acknowledged);
    Update delivery_update = prepare_acknowledged(*delivery, rejection);
    const CommitLog::Step step(log);
    store_update(std::move(inbound_update));
    store_update(std::move(delivery_update));
  } else if (edi::has_deadline(tracking) && tracking.due_at <= time.now) {
    tracking.is_overdue = true;
    store_update(prepare_update(*delivery, EventType::AcknowledgementOverdue, {},
                                alert_type::acknowledgement_overdue));
  }
}

std::optional<TrackedTask> AcknowledgementMatcher::find_tracked_task(TaskId id) const {
  std::optional<Task> task = tasks.find_task(id);
  const std::unique_ptr<edi::Tracking> tracking = task ? read_tracking(log, task->state) : nullptr;
  if (!tracking) return std::nullopt;
  return TrackedTask{std::move(*task), std::move(*tracking)};
}

std::optional<TrackedTask> AcknowledgementMatcher::find_delivery(const edi::IndexKeys& keys,
                                                                 const edi::Verdict& verdict,
                                                                 InboundMatch::AwaitingBounds& bounds) const {
  for (const Relation relation :
       {Relation::duplicate, Relation::awaiting, Relation::overdue, Relation::answered}) {
    // Partners answer in order, but an old delivery is unlikely to get a late answer.
    const bool is_oldest_first = relation == Relation::awaiting;
    const Direction direction = is_oldest_first ? Direction::ascending : Direction::descending;
    const std::uint64_t key = keys.make_delivery_key(verdict, relation);
    for (TaskId id = is_oldest_first ? bounds[key] : task_id_end;
         (id = index.find_task(key, id, direction));) {
      if (is_oldest_first) bounds[key] = id - 1;
      std::optional<TrackedTask> delivery = find_tracked_task(id);
      if (delivery && edi::get_relation(delivery->tracking, verdict) <= relation) return delivery;
    }
  }
  return std::nullopt;
}

std::optional<TrackedTask> AcknowledgementMatcher::find_early_inbound(
    const TrackedTask& delivery, std::span<const std::uint64_t> verdict_keys) const {
  std::vector<std::uint64_t> all_keys;
  if (verdict_keys.empty())
    verdict_keys = all_keys = get_index_keys(delivery.task).list_verdict_keys(delivery.tracking);
  // An older verdict is more likely about an earlier use of the control number.
  const Millis timeout_ms = delivery.tracking.due_at - delivery.task.state.updated_at;
  const TaskId first_id = get_first_id_at(delivery.task.creation().at() - timeout_ms);
  for (const std::uint64_t key : verdict_keys) {
    TaskId id = first_id;
    for (int count = 0; count < early_candidates_max && (id = index.find_task(key, id, Direction::ascending));
         ++count) {
      std::optional<TrackedTask> inbound = find_tracked_task(id);
      const auto is_taken = [&](const auto& verdict) { return takes_early_verdict(delivery, id, *verdict); };
      if (inbound && std::ranges::any_of(inbound->tracking.received, is_taken)) return inbound;
    }
  }
  return std::nullopt;
}

AcknowledgementMatcher::Update AcknowledgementMatcher::prepare_update(const TrackedTask& tracked,
                                                                      EventType type,
                                                                      std::string_view message,
                                                                      std::string_view alert) const {
  const AcknowledgementStatus status = tracked.task.spec().is_inbound()
                                           ? edi::get_inbound_status(tracked.tracking)
                                           : edi::get_delivery_status(tracked.tracking);
  return {
      tracked,
      {.type = type,
       .status = status,
       .tracking_at = status == AcknowledgementStatus::none ? 0 : log.append_payload(pack(tracked.tracking)),
       .keys = get_index_keys(tracked.task).list_task_keys(tracked.tracking),
       .message = to_valid_utf8(message)},
      alert};
}

AcknowledgementMatcher::Update AcknowledgementMatcher::prepare_acknowledged(
    const TrackedTask& delivery, const edi::Verdict* rejection) const {
  return rejection ? prepare_update(delivery, EventType::Acknowledged, rejection->message,
                                    alert_type::acknowledgement_rejected)
                   : prepare_update(delivery, EventType::Acknowledged);
}

void AcknowledgementMatcher::store_update(Update update, std::span<const std::uint64_t> verdict_keys) const {
  const TrackedTask& tracked = update.tracked;
  // The delivery is due at once for an early verdict, so that a crash does not lose the match.
  if (!tracked.tracking.envelopes.empty() && find_early_inbound(tracked, verdict_keys))
    update.command.keys.push_back(time.now);
  const CommitLog::Step step(log);
  lifecycle.track_acknowledgement(tasks.activate_existing(tracked.id()), std::move(update.command));
  if (update.alert_type.empty()) return;
  alerts.raise_alert(tracked.task.domain(), update.alert_type,
                     {.subject = EntityType::partner,
                      .name = std::string(to_view(tracked.task.spec().partner())),
                      .tasks = {tracked.id()}});
}

}  // namespace waybill
