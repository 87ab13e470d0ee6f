// A commit, and the hashes that chain it. schemas/commit.fbs has its layout, and docs/formats.md the hashes.
#pragma once

#include <bit>
#include <memory>
#include <string>
#include <string_view>

#include "events/commit/frame.hpp"

namespace waybill {

/// The highest format that this version reads, and the one that it writes.
inline constexpr std::uint16_t commit_format = 2;
/// Under Kafka's default limit for a record.
inline constexpr std::size_t commit_bytes_max = 1'000'000;
/// A larger payload is stored as chunks of this size.
inline constexpr std::size_t chunk_bytes = 256 * 1024;

/// Of `CommitHeader::is_compacted`, which has no setter.
inline constexpr std::size_t is_compacted_offset = 2 * sizeof(Sha256) + 6;

/// Where a shard's chain of commits ends.
struct ShardHead {
  CommitNumber number = 0;
  Sha256 hash{};
  TaskId last_task = 0;
};

inline Sha256 to_sha256(const schema::Hash& hash) { return std::bit_cast<Sha256>(hash); }
inline schema::Hash to_stored_hash(const Sha256& hash) { return std::bit_cast<schema::Hash>(hash); }

/// The hash of a format 2 commit, from its predecessor's hash and its own digest.
Sha256 chain_hash(const Sha256& previous, const Sha256& digest);

/// A sealed commit. It is immutable, so any thread may read it.
class Commit {
 public:
  /// Takes ownership of stored bytes. Throws CorruptionError unless the format and every frame's kind are
  /// known, and the hash matches. The hash of a compacted format 1 commit cannot be recomputed; the shard's
  /// FormatBarrier covers such a commit.
  static std::shared_ptr<const Commit> open(std::string bytes);
  /// Checks only that the frames fill the commit. The caller checks each frame that it uses.
  static std::shared_ptr<const Commit> open_unverified(std::string bytes);

  const schema::CommitHeader& header() const {
    return *reinterpret_cast<const schema::CommitHeader*>(bytes_.data());
  }
  ShardId shard() const { return header().shard(); }
  CommitNumber number() const { return header().number(); }
  ShardHead head() const;
  /// The head before this commit, but with this one's `last_task`.
  ShardHead base() const;
  /// Whether this is the commit that comes after `head` in the chain.
  bool follows(const ShardHead& head) const;
  /// Throws CorruptionError unless it is.
  void require_follows(const ShardHead& head) const;
  std::string_view bytes() const { return bytes_; }

  /// The hash of its frames' hashes. A format 1 commit must have been through `add_slots`.
  Sha256 compute_root() const;
  /// Covers the header's fields and every frame. An erasure or a removal does not change it.
  Sha256 compute_digest() const;

  template <class Visitor>
  void for_each_frame(Visitor&& visit) const {
    for_each_frame_or_gap([&](const Frame& frame) {
      if (!frame.is_gap()) visit(frame);
    });
  }

  /// Returns the position of the commit's end.
  template <class Visitor>
  Position for_each_frame_or_gap(Visitor&& visit) const {
    Position position = make_position(number(), sizeof(schema::CommitHeader));
    for (std::size_t offset = sizeof(schema::CommitHeader); offset < bytes_.size();) {
      const Frame frame = parse_frame(bytes().substr(offset), position);
      visit(frame);
      position = frame.extent.end();
      offset += get_frame_size(*reinterpret_cast<const schema::FrameHeader*>(bytes_.data() + offset));
    }
    return position;
  }

 private:
  friend class CommitBuilder;
  explicit Commit(std::string bytes) : bytes_(std::move(bytes)) {}
  void check_frames() const;
  [[noreturn]] void throw_corruption(std::string_view cause) const;

  std::string bytes_;
};

using CommitPtr = std::shared_ptr<const Commit>;

/// Batches one shard's frames into commits, and chains the commits by hash.
class CommitBuilder {
 public:
  CommitBuilder(ShardId shard, ShardId shard_count, std::uint64_t writer, const ShardHead& head);

  Position add(FrameKind kind, std::string_view body, Position previous = 0);
  /// Seals the open commit, and opens the next.
  CommitPtr seal(Timestamp now, TaskId last_task);

  CommitNumber number() const { return head_.number + 1; }
  bool empty() const { return bytes_.size() == sizeof(schema::CommitHeader); }
  /// The open commit; its header is still blank.
  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view generate_salt();

  ShardId shard_;
  ShardId shard_count_;
  std::uint64_t writer_;
  ShardHead head_;
  std::string bytes_;
  std::string random_bytes_;
  std::size_t used_random_bytes_ = 0;
};

}  // namespace waybill
