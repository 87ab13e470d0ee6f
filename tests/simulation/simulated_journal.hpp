// One node's journal, with random latency, unacknowledged appends and delayed fencing notifications.
#pragma once

#include "events/journal/journal.hpp"
#include "tests/simulation/history.hpp"
#include "tests/simulation/world.hpp"

namespace waybill::simulation {

class SimulatedJournal final : public Journal {
 public:
  /// The state that all nodes share.
  struct Store {
    const History& history;
    /// True for the embedded journal, false for Kafka.
    bool exclusive;
    /// The assigned node of each shard. Empty while it has none.
    std::vector<std::string> owners;
    /// Stores a commit that follows the shard's head.
    std::function<void(const CommitPtr&)> add;
  };

  /// `is_crashed` becomes true when the node crashes. The node starts with copies of `initial_shards`.
  SimulatedJournal(World& world, Store& store, std::string node, ShardSet initial_shards,
                   const bool& is_crashed);

  /// Makes a copy of the shard readable, up to its current head.
  void add_copy(ShardId shard);
  /// Ends the shard's term and stops following it. The copy stays readable until `delete_copy`.
  void remove_copy(ShardId shard);
  void delete_copy(ShardId shard);
  /// The shards whose new commits this node follows.
  ShardSet get_followed_shards() const { return followed_shards_; }
  ShardSet get_readable_shards() const { return readable_shards_; }
  /// Fails the simulation unless this node has a copy of the shard.
  void check_readable(ShardId shard) const;

  /// Fetches the shard's new commits and its owner after `delay`.
  void poll(ShardId shard, Millis delay);
  /// Suspends polling for `duration`. A conflicting append of this node is still detected.
  void delay_notifications(Millis duration) { notifications_resume_at_ = world_.clock.steady() + duration; }
  /// Returns the number of the shard's commits in this node's mirror.
  CommitNumber get_mirrored_count(ShardId shard) const { return shards_[shard].mirror.size(); }

  ShardId shard_count() const override { return shards_.size(); }
  bool is_exclusive() const override { return store_.exclusive; }
  void start(JournalListener& listener) override;
  void stop() override;
  void append(std::uint64_t term, CommitPtr commit) override;
  void sync(ShardSet shards, std::function<void(bool)> done) override;
  std::unique_ptr<JournalReader> open_reader() override;

 private:
  class Reader;
  struct ShardMirror {
    std::vector<CommitPtr> mirror;
    /// 0 while this node may not append.
    std::uint64_t term = 0;
    CommitPtr appending;
    std::vector<CommitPtr> queued;
  };

  void send_next(ShardId shard);
  AppendOutcome pick_append_outcome();
  void deliver_append(std::uint64_t term, const CommitPtr& commit);
  void mirror_new_commits(ShardId shard);
  void revoke(ShardId shard, std::uint64_t term, const std::string& reason);

  World& world_;
  Store& store_;
  std::string node_;
  const bool& is_crashed_;
  std::vector<ShardMirror> shards_;
  ShardSet followed_shards_, readable_shards_;
  std::uint64_t term_count_ = 0;
  Millis notifications_resume_at_ = 0;
  JournalListener* listener_ = nullptr;
};

}  // namespace waybill::simulation
