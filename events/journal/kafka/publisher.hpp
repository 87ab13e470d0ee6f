// Publishes the events of this node's shards from the mirror to the task topics and the change topics.
// Each topic's records are one stream; see topics.hpp.
//
// Progress is stored as the offsets of the group PREFIX.published, which hold commit numbers. They advance
// only after Kafka has acknowledged the events, so the next owner may repeat events but skips none.
//
// A stream whose topic is missing or fails leaves the shard's main pass. A second thread creates the topic,
// and retries the stream from its own cursor. Its events wait in the mirror, and the shard's recorded
// progress stays at the lowest cursor.
#pragma once

#include <atomic>
#include <filesystem>
#include <thread>

#include "events/journal/kafka/range_publisher.hpp"
#include "events/journal/kafka/shard_ownership.hpp"
#include "events/support/mailbox.hpp"

namespace waybill::kafka {

/// Thread-safe. It runs on its own threads, and never delays a commit.
class Publisher {
 public:
  Publisher(KafkaSettings settings, Admin& admin, const std::filesystem::path& data_directory,
            ShardId shard_count, const RecordContent& content);
  ~Publisher() { stop(); }

  /// Keeps publishing for a short time, so that a graceful shutdown leaves no event unpublished.
  void stop();

  void set_shards(ShardSet shards);
  /// The mirror holds the shard's commits up to this one.
  void set_head(ShardId shard, CommitNumber number);
  /// Whether this node knows that the stream's events up to this commit are on its topic.
  bool has_published(ShardId shard, std::string_view stream, CommitNumber number) const;
  std::size_t count_blocked_topics() const;

 private:
  struct RetryCursor {
    enum class State {
      /// Retried together with the shard's other such streams, in one scan.
      lagging,
      /// Its retry failed, perhaps because of another stream's topic, so it is retried alone.
      isolated,
      /// Its last retry failed although it was alone.
      blocked,
      /// It has caught up, and belongs to the main thread again.
      rejoining
    };

    CommitNumber published = 0;
    State state = State::lagging;
    Time retry_at;

    bool is_blocked() const { return state == State::blocked; }
  };

  struct Shard {
    /// The main pass has reached this commit. Written under `mutex_`.
    CommitNumber scanned = 0;
    /// The streams that the main pass skips. Guarded by `mutex_`.
    std::map<std::string, RetryCursor, std::less<>> lagging_streams;
    std::atomic<CommitNumber> head = 0;
    std::atomic<CommitNumber> published = 0;
    /// The committed offset has been loaded since this node acquired the shard.
    bool loaded = false;
    CommitNumber recorded = 0;
    Time recorded_at;
    Time retry_at;
  };

  void run();
  /// Returns whether more events are ready.
  bool publish_owned_shards();
  void load_progress(ShardId id);
  void publish_batch(ShardId id);
  void rejoin_streams(ShardId id);
  void update_published(ShardId id);
  void unload_shard(ShardId id);
  void run_retries();
  /// Returns whether any stream was due.
  bool retry_shard(ShardId id);
  void retry_streams(ShardId id, const RangePublisher::StreamOffsets& offsets);
  void record_progress(ShardId id);

  const KafkaSettings settings_;
  Client progress_;
  mutable std::mutex mutex_;
  std::vector<Shard> shards_;
  std::atomic<ShardSet> owned_;
  /// Set by `stop`.
  std::atomic<Time> deadline_ = Time::max();
  Mailbox<int> signal_;
  std::atomic<bool> has_main_thread_ended_ = false;
  RangePublisher main_publisher_;
  RangePublisher retry_publisher_;
  std::thread thread_;
  std::thread retry_thread_;
};

}  // namespace waybill::kafka
