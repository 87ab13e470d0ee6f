// The steps that a cleanup or an erasure takes on the archive.
#pragma once

#include <span>
#include <stop_token>

#include "tools/server/archive/domain_lock.hpp"
#include "tools/server/engine/bulk_operation.hpp"

namespace waybill {

/// Its methods block, and so run in a job of ArchiveWorkers.
class ArchiveSteps {
 public:
  using Completion = std::function<void(const std::optional<RequestError>&)>;

  /// The operation's functions, which are called on the loop.
  struct Operation {
    /// Sends a slice that counts as `matched_count` matches.
    std::function<void(schema::ActT act, std::size_t matched_count, Completion)> send_slice;
    std::function<bool()> is_cancelled;
  };

  ArchiveSteps(const ShardAccess& shards, ShardId shard, const BulkRequest& request,
               archive::DomainLock& lock, Operation operation, std::stop_token stop_token)
      : shards_(shards),
        shard_(shard),
        request_(request),
        lock_(lock),
        operation_(std::move(operation)),
        stop_token_(std::move(stop_token)) {}

  /// `step` calls one of the methods below. Returns the error that ended it, which a cancellation also does.
  std::optional<RequestError> run_step(const std::function<void(ArchiveSteps&)>& step);

  /// The operation holds the lock until it ends. Otherwise a cleanup could archive bytes that it read before
  /// an erasure, after that erasure has searched the archive.
  void acquire_lock();
  /// Archives and then removes those of `ids` that the rules allow.
  void archive_and_remove_tasks(std::span<const TaskId> ids);
  void erase_archived_tasks();

 private:
  class LiveStore;

  /// Calls `start` on the loop with a promise, and waits for its value.
  template <class Value, class Start>
  Value await_value(Start start);
  template <class Query>
  std::vector<TaskState> query_tasks(Query query);
  std::vector<TaskState> find_live_tasks(std::vector<TaskId> ids);
  std::vector<TaskId> list_removable_tasks(std::span<const TaskId> ids);
  void send_slice(schema::ActT act, std::size_t matched_count);
  void check_cancellation();

  const ShardAccess shards_;
  const ShardId shard_;
  const BulkRequest& request_;
  archive::DomainLock& lock_;
  const Operation operation_;
  const std::stop_token stop_token_;
};

}  // namespace waybill
