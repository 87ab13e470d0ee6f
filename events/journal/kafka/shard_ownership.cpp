#include "events/journal/kafka/shard_ownership.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

/// Lets a fenced owner receive the new assignment before it tries to acquire the shard again.
constexpr std::chrono::milliseconds fenced_backoff{1'000};
constexpr std::chrono::milliseconds failure_backoff{250};
constexpr std::chrono::seconds pending_requests_timeout{3};

constexpr const char* reassigned_reason = "the shard was reassigned";

std::string describe_produce_error(rd_kafka_resp_err_t error) {
  return fmt::format("Kafka did not acknowledge a commit: {}", rd_kafka_err2str(error));
}

}  // namespace

ShardOwnership::Producer::Producer(const KafkaSettings& settings, std::function<void()> on_ready)
    : client(settings, get_commit_producer_role()),
      topic(client.open_topic(get_journal_topic(settings))),
      reports(rd_kafka_queue_get_main(client.get()), std::move(on_ready)) {
  client.fetch_metadata(topic.get(), 1'000);
}

ShardOwnership::ShardOwnership(const KafkaSettings& settings, Mirror& mirror, std::function<void()> on_ready,
                               bool has_barriers)
    : settings_(settings),
      mirror_(mirror),
      on_ready_(std::move(on_ready)),
      has_barriers_(has_barriers),
      shards_(mirror.shard_count()) {
  producer_.emplace(settings_, on_ready_);
}

ShardSet ShardOwnership::get_shards_with_term() const {
  ShardSet shards;
  for (ShardId id = 0; id < shards_.size(); ++id) shards[id] = shards_[id].term != 0;
  return shards;
}

std::map<ShardId, std::uint64_t> ShardOwnership::begin_handovers() {
  std::map<ShardId, std::uint64_t> terms;
  for (ShardId id = 0; id < shards_.size(); ++id) {
    Shard& shard = shards_[id];
    if (assignment_[id] || !shard.term || shard.term_ends_at) continue;
    shard.term_ends_at = now() + pending_requests_timeout;
    terms[id] = shard.term;
  }
  return terms;
}

void ShardOwnership::complete_handover(ShardId id, std::uint64_t term) {
  if (shards_[id].term == term) shards_[id].term_ends_at = now();
}

void ShardOwnership::revoke_all(const std::string& reason) {
  assignment_.reset();
  for (ShardId id = 0; id < shards_.size(); ++id) revoke(id, reason);
}

ShardSet ShardOwnership::begin_end_offset_requests() {
  ShardSet requesting_shards;
  for (ShardId id = 0; id < shards_.size(); ++id) {
    Shard& shard = shards_[id];
    if (!assignment_[id] || shard.term || shard.end_offset_state != Shard::EndOffsetState::unknown ||
        now() < shard.retry_at)
      continue;
    shard.end_offset_state = Shard::EndOffsetState::requested;
    requesting_shards.set(id);
  }
  return requesting_shards;
}

void ShardOwnership::handle_end_offsets(ShardSet requesting_shards, const Offsets& end_offsets) {
  extend_read_targets(end_offsets);
  for (ShardId id = 0; id < shards_.size(); ++id) {
    if (!requesting_shards[id] || shards_[id].end_offset_state != Shard::EndOffsetState::requested) continue;
    shards_[id].end_offset_state =
        end_offsets.empty() ? Shard::EndOffsetState::unknown : Shard::EndOffsetState::known;
    if (end_offsets.empty()) shards_[id].retry_at = now() + failure_backoff;
  }
}

void ShardOwnership::extend_read_targets(const Offsets& end_offsets) {
  for (ShardId id = 0; id < end_offsets.size(); ++id) {
    shards_[id].read_target = std::max(shards_[id].read_target, end_offsets[id]);
  }
}

void ShardOwnership::append(std::uint64_t term, CommitPtr commit) {
  const ShardId id = commit->shard();
  Shard& shard = shards_.at(id);
  if (term == 0 || term != shard.term) return;
  shard.queued.push_back(std::move(commit));
  send_next(id);
}

void ShardOwnership::send_next(ShardId id) {
  Shard& shard = shards_[id];
  if (shard.in_flight || shard.queued.empty()) return;
  if (shard.is_term_over()) return revoke(id, reassigned_reason);
  CommitPtr commit = std::move(shard.queued.front());
  shard.queued.pop_front();
  if (!commit->follows(mirror_.partition(id).head)) {
    return revoke(id, "a commit did not follow the shard's head");
  }
  shard.delivery_id = ++last_delivery_id_;
  const auto error =
      produce_commit(producer_->topic.get(), *commit, reinterpret_cast<void*>(shard.delivery_id));
  shard.in_flight = std::move(commit);
  if (error) revoke(id, describe_produce_error(error), failure_backoff);
}

bool ShardOwnership::is_appending() const {
  return std::ranges::any_of(shards_, [](const Shard& shard) { return shard.in_flight != nullptr; });
}

void ShardOwnership::poll_delivery_reports() {
  while (const Event event{rd_kafka_queue_poll(producer_->reports.get(), 0)}) {
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    while (const rd_kafka_message_t* report = rd_kafka_event_message_next(event.get()))
      on_delivery_report(*report);
  }
  if (const auto error = rd_kafka_fatal_error(producer_->client.get(), nullptr, 0)) {
    for (ShardId id = 0; id < shards_.size(); ++id) {
      if (shards_[id].delivery_id) revoke(id, describe_produce_error(error), failure_backoff);
    }
    producer_.emplace(settings_, on_ready_);
  }
}

void ShardOwnership::on_delivery_report(const rd_kafka_message_t& report) {
  Shard& shard = shards_.at(report.partition);
  if (shard.delivery_id != reinterpret_cast<std::uintptr_t>(report._private)) return;
  shard.delivery_id = 0;
  if (report.err) return revoke(report.partition, describe_produce_error(report.err), failure_backoff);
  // Unless the record directly follows the last known one, only a fetch shows whether it was accepted. The
  // report of a retried record may have no offset.
  if (report.offset >= 0) mirror_.accept_own_commit(shard.in_flight, report.offset);
}

ShardSet ShardOwnership::get_shards_to_invalidate(const std::vector<CommitPtr>& commits) const {
  ShardSet shards;
  for (const CommitPtr& commit : commits) {
    const Shard& shard = shards_[commit->shard()];
    if (!shard.in_flight || shard.in_flight->head().hash != commit->head().hash) continue;
    // The previous term may have ended between a commit and its invalidation.
    if (!shard.has_committed ||
        commit->number() <= mirror_.partition(commit->shard()).last_nonadjacent_commit)
      shards.set(commit->shard());
  }
  return shards;
}

void ShardOwnership::revoke_shards(ShardSet shards, const std::string& reason) {
  for (ShardId id = 0; id < shards_.size(); ++id) {
    if (shards[id]) revoke(id, reason, failure_backoff);
  }
}

void ShardOwnership::notify_stored(const CommitPtr& commit) {
  const ShardId id = commit->shard();
  Shard& shard = shards_[id];
  if (shard.in_flight && shard.in_flight->head().hash == commit->head().hash) {
    shard.in_flight = nullptr;
    shard.delivery_id = 0;
    shard.has_committed = true;
  } else if (shard.term) {
    // Without an accepted commit in this term, the node only raced the previous owner's last commits.
    revoke(id, "fenced by another writer's commit",
           shard.has_committed ? fenced_backoff : std::chrono::milliseconds{});
  }
  listener_->on_stored(commit);
}

void ShardOwnership::reconcile_ownership(ShardSet readable_shards, ShardSet fetched_shards) {
  for (ShardId id = 0; id < shards_.size(); ++id) {
    if (!readable_shards[id]) continue;
    Shard& shard = shards_[id];
    send_next(id);
    // Wait for an append in flight. Otherwise its attempts could be stored without any executor receiving
    // them.
    if ((shard.term ? shard.is_term_over() : !assignment_[id]) && !shard.in_flight)
      revoke(id, reassigned_reason);
    const bool is_behind = mirror_.partition(id).next_offset < shard.read_target;
    if (assignment_[id] && !shard.term && shard.end_offset_state == Shard::EndOffsetState::known &&
        !is_behind) {
      shard.term = ++last_term_;
      shard.has_committed = false;
      listener_->on_assigned(id, shard.term, mirror_.partition(id).head);
    }
    // While a delivery report is pending, the unread record is most likely the commit in flight.
    const bool has_unknown_records = !shard.delivery_id && (is_behind || shard.in_flight);
    if (!shard.term || has_unknown_records || has_barriers_ || fetched_shards[id]) {
      mirror_.set_fetching(id, true);
    } else if (shard.has_committed && !shard.in_flight) {
      mirror_.set_fetching(id, false);
    }
  }
}

void ShardOwnership::revoke(ShardId id, const std::string& reason, std::chrono::milliseconds backoff) {
  Shard& shard = shards_[id];
  const bool had_term = shard.term != 0;
  shard = {.read_target = shard.read_target, .retry_at = now() + backoff};
  if (!had_term) return;
  listener_->on_revoked(id, reason);
}

}  // namespace waybill::kafka
