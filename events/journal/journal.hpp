// The interface that the embedded journal and the Kafka journal both implement.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "events/commit/commit.hpp"
#include "events/commit/frame_source.hpp"

namespace waybill {

/// Called on the journal's threads, one call at a time and in causal order. Must not block.
class JournalListener {
 public:
  virtual ~JournalListener() = default;

  /// This node may append to `shard` after `head`. Every commit up to `head` is readable. Each call has a new
  /// `term`.
  virtual void on_assigned(ShardId shard, std::uint64_t term, const ShardHead& head) = 0;
  /// Ends the term: the shard was reassigned, or an append failed, was fenced or has an unknown outcome.
  /// Unacknowledged commits may or may not be stored. If this node still owns the shard, `on_assigned`
  /// follows once the journal knows its head and is writable.
  virtual void on_revoked(ShardId shard, const std::string& reason) = 0;
  /// `commit` is durable, readable and final for its number. Called once, in shard order, for each commit
  /// that this node lacked at `start`, whichever node wrote it. This is the only acknowledgement of an
  /// append.
  virtual void on_stored(CommitPtr commit) = 0;
};

/// Reads the locally stored commits. Not thread-safe.
class JournalReader : public FrameSource {
 public:
  virtual ShardHead read_head(ShardId shard) = 0;
  /// Returns null past the head. Throws CorruptionError if the commit is corrupt, or missing before the head.
  virtual CommitPtr read_commit(ShardId shard, CommitNumber number) = 0;

  /// Returns the head that precedes the shard's first commit. Its number is 0 unless a format 1 cleanup has
  /// trimmed the shard.
  virtual ShardHead read_base(ShardId) { return {}; }
  /// Visits, in order, the frames relocated from the commits up to `base`. A replay starts with them. The
  /// frames of a task that a later commit removes may be incomplete.
  virtual void for_each_relocated_frame(ShardId, CommitNumber /*base*/,
                                        const std::function<void(const Frame&)>&) {}
  /// Returns the position of the frame's latest relocated copy, or `position` if it has none.
  virtual Position resolve_position(ShardId, Position position) { return position; }

  /// The highest format that the shard's first commit or a FormatBarrier has enabled.
  virtual std::uint16_t read_enabled_format(ShardId) { return commit_format; }
  /// Returns the first Redaction up to commit `last` whose old bytes this node's disk may still have, or 0.
  virtual Position find_pending_redaction(ShardId, CommitNumber /*last*/) { return 0; }
};

/// Thread-safe.
class Journal {
 public:
  virtual ~Journal() = default;

  /// Fixed when the journal is created.
  virtual ShardId shard_count() const = 0;
  /// The shards that `open_reader` can read before `start`. A cluster node keeps only some.
  virtual ShardSet get_initial_shards() const { return make_full_shard_set(shard_count()); }
  /// Whether no other node can ever write, so that a reply that writes nothing needs no commit.
  virtual bool is_exclusive() const = 0;

  virtual void start(JournalListener& listener) = 0;
  /// Releases the shards. The listener is not called after this returns.
  virtual void stop() = 0;

  /// Does not block. Ignored unless `term` is the shard's current term. If `commit` does not follow the
  /// shard's head, the term is revoked. Earlier commits may still be in flight.
  virtual void append(std::uint64_t term, CommitPtr commit) = 0;

  /// Calls `done(true)`, on any thread, once this node has every commit of `shards`, and every account
  /// change, that any node acknowledged before this call. Calls `done(false)` after a timeout of a few
  /// seconds, or if this node does not keep one of `shards`.
  virtual void sync(ShardSet shards, std::function<void(bool)> done) = 0;

  /// Whether the domain's events up to this commit need not be read from the journal again for its task
  /// topic.
  virtual bool has_published(ShardId, std::string_view /*domain*/, CommitNumber) { return true; }
  /// Does not block. Applies the shard's Redactions up to commit `last` to this node's disk. Call it only
  /// after the views have folded that commit, because folding a Removal reads the removed frames.
  virtual void apply_redactions(ShardId, CommitNumber /*last*/) {}
  /// The time within which the journal's other copies apply a Redaction. Nothing if it has none.
  virtual std::optional<Millis> get_redaction_delay() const { return std::nullopt; }

  virtual std::unique_ptr<JournalReader> open_reader() = 0;
};

}  // namespace waybill
