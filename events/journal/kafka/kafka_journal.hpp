// The cluster journal: a Kafka topic of which each node mirrors some shards in its data directory.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "events/journal/journal.hpp"
#include "events/journal/kafka/kafka_settings.hpp"
#include "events/journal/kafka/record_content.hpp"
#include "events/journal/shard_assignment.hpp"

namespace waybill {

struct KafkaNode {
  std::string name;
  /// The URL at which other nodes reach its API.
  std::string url;
  /// The `writer` of its commits.
  std::uint64_t incarnation = 0;
  /// The highest commit format that it reads.
  std::uint16_t format = commit_format;
  /// A hash of each of its secrets, the current one first. A node that lacks that one cannot join later.
  std::vector<std::uint32_t> secret_fingerprints = {0};

  bool operator==(const KafkaNode&) const = default;
};

struct Membership {
  /// The live nodes, including this one, sorted by name.
  std::vector<KafkaNode> nodes;
  /// By shard.
  std::vector<ShardKeepers> keepers;
  /// This node has lost its group membership, so the other fields may be stale.
  bool is_disconnected = false;

  bool operator==(const Membership&) const = default;
};

struct KafkaJournalOptions {
  KafkaSettings kafka;
  /// The caller holds its DirectoryLock.
  std::filesystem::path data_directory;
  /// Used only when the topic is created.
  ShardId shard_count = shard_count_default;
  KafkaNode self;
  /// How many nodes keep each shard besides its owner.
  std::size_t standby_count = 1;
  kafka::RecordContent record_content;

  /// Receives the body of every Change frame for which `is_account_type` is true, once and in order, whether
  /// or not this node keeps `account_shard`: all earlier ones before `open_kafka_journal` returns, and later
  /// ones on any thread. Optional.
  std::function<void(std::string_view change)> on_account_change;

  // These callbacks are optional, and are called like the JournalListener.
  /// The shard has been copied to this node: it is readable, and `on_stored` receives its later commits. Call
  /// `set_shard_ready` once it can be served. Not called for the initial shards, which are ready at `start`.
  /// Without this callback a shard is ready at once, and without the next it is deleted at once.
  std::function<void(ShardId)> on_shard_added;
  /// Receives the readable shards that the plan has dropped, and in which this node has no term. Accept no
  /// new work on them, and return those that are still in use: they stay readable and current. It is called
  /// at least every 100 ms. A shard that the plan assigns to this node again is omitted from the next call.
  std::function<ShardSet(ShardSet)> close_shards;
  /// This node no longer keeps the shard, and has no term in it. Call `delete_shard` once nothing reads it.
  std::function<void(ShardId)> on_shard_removed;
  /// Another node is about to own the shard. Accept no more requests, and call `done`, on any thread, once
  /// the pending ones have been answered. `on_revoked` follows then, or after a timeout.
  std::function<void(ShardId, std::function<void()> done)> on_handover;
  /// Called before the first `on_assigned`, and after each change.
  std::function<void(const Membership&)> on_membership_changed;
  /// Reports a fatal error, such as a corrupt topic or a full disk. Every shard has been revoked, and none
  /// will be assigned again.
  std::function<void(const std::string& cause)> on_failure;
};

class ClusterJournal : public Journal {
 public:
  /// The answers to `on_shard_added` and `on_shard_removed`. The shard is not added again before it is
  /// deleted.
  virtual void set_shard_ready(ShardId shard) = 0;
  virtual void delete_shard(ShardId shard) = 0;

  /// For a graceful shutdown: each shard moves to another node as soon as one is ready, and this node serves
  /// it until then. It stays a member and keeps mirroring until `stop`.
  virtual void release_shards() = 0;
  /// The task topics and change topics whose last write by this node failed.
  virtual std::size_t count_blocked_topics() const = 0;
};

/// Creates or validates the topics, and catches up with the accounts and the initial shards without a
/// timeout. `start` joins the cluster. Throws if Kafka is unreachable or unsafely configured, or if a live
/// node has the same name, has a current secret that this node lacks, or advertises no commit format.
std::unique_ptr<ClusterJournal> open_kafka_journal(KafkaJournalOptions options);

}  // namespace waybill
