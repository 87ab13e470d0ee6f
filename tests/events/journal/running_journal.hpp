// A started journal, with a record of every listener call.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "events/journal/journal.hpp"

namespace waybill::test {

/// The commit after `head`, with `text` as its one payload.
CommitPtr make_next_commit(ShardId shard, ShardId shard_count, const ShardHead& head, std::string_view text,
                           std::uint64_t writer = 1);
/// The body of its first frame.
std::string get_payload(const Commit& commit);
/// Of each of the shard's commits, joined by spaces.
std::string read_payloads(JournalReader& reader, ShardId shard);
/// The message of what `action` throws, or "nothing was thrown".
std::string get_exception_message(const std::function<void()>& action);

class RunningJournal final : private JournalListener {
 public:
  struct Shard {
    /// 0 while it is not assigned.
    std::uint64_t term = 0;
    ShardHead head;
    int revocation_count = 0;
    std::string reason;
    std::vector<CommitPtr> stored;
  };

  explicit RunningJournal(std::unique_ptr<Journal> journal, std::uint64_t writer = 1);
  ~RunningJournal() override { journal_->stop(); }

  Journal* operator->() { return journal_.get(); }
  Shard shard(ShardId id);
  /// Throws if the shard is not assigned in time, in a later term than `after`.
  Shard wait_for_term(ShardId id, std::uint64_t after = 0);

  /// Appends in the current term, and returns the commit once it is stored, or null if the term is revoked.
  CommitPtr try_write(ShardId id, std::string_view text);
  CommitPtr try_write(ShardId id, const std::function<void(CommitBuilder&)>& fill);
  /// Throws if the term is revoked.
  CommitPtr write(ShardId id, std::string_view text);
  bool sync(ShardSet shards);
  /// Of every shard.
  bool sync() { return sync(make_full_shard_set(journal_->shard_count())); }
  /// Waits for a term in every shard.
  void wait_for_all_terms();

 private:
  void on_assigned(ShardId id, std::uint64_t term, const ShardHead& head) override;
  void on_revoked(ShardId id, const std::string& reason) override;
  void on_stored(CommitPtr commit) override;

  std::unique_ptr<Journal> journal_;
  std::uint64_t writer_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<ShardId, Shard> shards_;
};

}  // namespace waybill::test
