#include "events/journal/kafka/local_shards.hpp"

#include <spdlog/spdlog.h>

namespace waybill::kafka {
namespace {

/// After a longer round, the partition's end may be far ahead again.
constexpr std::chrono::seconds last_round_duration_max{1};
constexpr std::chrono::milliseconds round_retry_delay{250};

}  // namespace

LocalShards::LocalShards(Mirror& mirror, const KafkaJournalOptions& options)
    : mirror_(mirror),
      options_(options),
      readable_(mirror.get_complete_shards()),
      servable_(readable_),
      rounds_(mirror.shard_count()) {}

ShardSet LocalShards::get_stored_shards() const {
  ShardSet shards = readable_ | copying_;
  // A crash may have interrupted a copy.
  for (ShardId shard = 0; shard < mirror_.shard_count(); ++shard) {
    if (mirror_.partition(shard).head.number) shards.set(shard);
  }
  return shards & ~removed_;
}

void LocalShards::add_shards(ShardSet shards) {
  for (const ShardId shard :
       list_shards(shards & ~(readable_ | copying_ | removed_ | mirror_.get_deleting_shards()))) {
    copying_.set(shard);
    behind_.set(shard);
    rounds_[shard] = {};
    mirror_.set_copying(shard, true);
    mirror_.set_fetching(shard, true);
  }
}

void LocalShards::remove_shards(ShardSet shards) {
  for (const ShardId shard : list_shards(shards & get_stored_shards())) {
    spdlog::info("this node no longer keeps shard {}, and deletes its copy", shard);
    const bool was_readable = readable_[shard];
    for (ShardSet* set : {&copying_, &readable_, &servable_, &behind_}) set->reset(shard);
    removed_.set(shard);
    mirror_.set_fetching(shard, false);
    if (was_readable && options_.on_shard_removed) {
      options_.on_shard_removed(shard);
    } else {
      delete_shard(shard);
    }
  }
}

void LocalShards::delete_shard(ShardId shard) {
  if (!removed_[shard]) return;
  removed_.reset(shard);
  mirror_.begin_deletion(shard);
}

void LocalShards::mark_behind() {
  behind_ |= readable_;
  for (const ShardId shard : list_shards(behind_)) rounds_[shard] = {};
}

ShardSet LocalShards::begin_end_offset_requests() {
  ShardSet shards;
  for (const ShardId shard : list_shards(behind_)) {
    CatchUpRound& round = rounds_[shard];
    if (round.started_at || now() < round.retry_at) continue;
    round.started_at = now();
    shards.set(shard);
  }
  return shards;
}

void LocalShards::handle_end_offsets(ShardSet shards, const Offsets& end_offsets) {
  for (const ShardId shard : list_shards(shards)) {
    CatchUpRound& round = rounds_[shard];
    if (end_offsets.empty()) {
      round = {.retry_at = now() + round_retry_delay};
    } else if (round.started_at) {
      round.end_offset = end_offsets[shard];
    }
  }
}

void LocalShards::complete_catch_ups() {
  for (const ShardId shard : list_shards(behind_)) {
    if (!rounds_[shard].end_offset || !mirror_.has_reached(shard, *rounds_[shard].end_offset)) continue;
    const Time started_at = *std::exchange(rounds_[shard], {}).started_at;
    if (mirror_.pop_gap_flag(shard) || now() > started_at + last_round_duration_max) continue;
    behind_.reset(shard);
    if (!copying_[shard]) continue;
    mirror_.mark_complete(ShardSet().set(shard));
    copying_.reset(shard);
    readable_.set(shard);
    if (const CommitNumber head = mirror_.partition(shard).head.number)
      spdlog::info("copied shard {} from Kafka, up to commit {}", shard, head);
    options_.on_shard_added ? options_.on_shard_added(shard) : set_shard_ready(shard);
  }
}

}  // namespace waybill::kafka
