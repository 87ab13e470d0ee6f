// Parses and checks a bundle's proof, which may come from anywhere.
#pragma once

#include <istream>
#include <memory>

#include "tools/server/archive/lru_cache.hpp"
#include "tools/server/archive/partial_journal.hpp"
#include "tools/server/export/proof_format.hpp"

namespace waybill::bundle {

class Proof {
 public:
  using HeadVisitor = absl::FunctionRef<void(ShardId, const ShardHead&)>;

  /// Calls `visit_head` for each commit. Throws CorruptionError unless the records form one hash chain, and
  /// have all the data of their tasks.
  Proof(std::unique_ptr<std::istream> input, HeadVisitor visit_head);

  ShardId shard() const { return shard_; }
  const ShardHead& head() const { return head_; }
  /// The head of this commit, or of a later one, covers every proven frame.
  CommitNumber get_last_proven_commit() const { return records_.rbegin()->first; }
  const Sha256& checksum() const { return checksum_; }

  archive::PartialJournal& frames() { return *frames_; }
  const std::map<TaskId, TaskState>& tasks() const { return tasks_; }

 private:
  struct RecordLocation {
    std::uint64_t offset;
    std::uint32_t size;
  };

  void read_records(HeadVisitor visit_head);
  void add_commit(const CommitPtr& commit, RecordLocation location);
  void add_format_1_commit(const Format1Record& record);
  void check_tasks();
  CommitPtr load_commit(CommitNumber number);
  std::string read_bytes(std::size_t size);

  std::unique_ptr<std::istream> input_;
  ShardId shard_ = 0;
  ShardHead head_;
  Sha256 checksum_{}, format_1_digest_{};
  bool has_format_2_commit_ = false;
  /// Set from the first format 1 commit until the FormatBarrier that proves them all.
  bool needs_barrier_ = false;
  absl::btree_map<CommitNumber, RecordLocation> records_;
  archive::LruCache<CommitNumber, CommitPtr> commits_;
  std::optional<archive::PartialJournal> frames_;
  std::map<TaskId, TaskState> tasks_;
};

}  // namespace waybill::bundle
