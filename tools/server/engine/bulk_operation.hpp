// Applies an action to every task of a domain that matches a filter.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/requests.hpp"
#include "projections/task_status/task_filter.hpp"
#include "tools/server/engine/shard_access.hpp"

namespace waybill {

/// A request blocks its shard's other work, and a slice's events must fit one commit.
inline constexpr std::size_t bulk_slice_size = 250;
inline constexpr std::int64_t listed_unfinished_max = 100;

struct BulkRequest {
  std::string domain, by;
  /// Its `domains` is ignored.
  TaskFilter filter;
  /// The filter for the audit trail; see `Operation.filter`.
  std::string filter_json;
  /// Its `tasks` is empty; the operation fills it for each slice.
  schema::ActT act;
  /// Optional. Called repeatedly on the main loop; false ends the operation.
  std::function<bool()> should_continue;
  /// If not empty, the tasks of this service are skipped.
  std::string excluded_service;
};

struct BulkResult {
  schema::Action action{};
  bool is_dry_run = false;
  std::int64_t matched = 0, changed = 0;
  /// Whether the operation reached the last task that matched when it started.
  bool is_complete = false;
  /// An erasure: how many of the matched tasks had not ended, and the first of them.
  std::int64_t unfinished_count = 0;
  std::vector<TaskId> unfinished;
  /// After a cleanup or an erasure: whether the nodes that ran it no longer have the data on their disks.
  bool is_erased_locally = false;
  /// When the journal's other copies will no longer have it. Unset if the journal has none.
  std::optional<Timestamp> due_by;
  /// The error that ended the operation early. Earlier slices are not rolled back.
  std::optional<RequestError> error;

  std::string to_json() const;
};

/// Removes the finished tasks that ended at or before `ended_by`, and that nothing depends on.
BulkRequest make_cleanup_request(std::string domain, std::string by, Timestamp ended_by);

schema::OperationType get_operation_type(schema::Action action);

/// Lets other nodes run their operations on this node's shards.
void add_bulk_operation_handler(const ShardAccess& shards);

/// Visits the domain's shards one after another, each on a node that keeps it. Thread-safe. Calls `done` on
/// the main loop.
void run_bulk_operation(const ShardAccess& shards, BulkRequest request,
                        std::function<void(const BulkResult&)> done);

}  // namespace waybill
