// A connection to views.db, with decoders for its rows.
#pragma once

#include <map>
#include <stdexcept>

#include "events/commit/commit.hpp"
#include "events/entity/entity.hpp"
#include "events/support/database.hpp"
#include "projections/state_store/checksummed_state.hpp"
#include "projections/state_store/group_table.hpp"
#include "projections/state_store/labels.hpp"

namespace waybill {

/// The views cannot be trusted, and must be rebuilt.
class CorruptViewsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Whether rebuilding the views would fix `error`.
bool is_views_corruption(const std::exception& error);

/// From the columns `checksum, entity`.
Entity decode_entity_row(const Statement::Rows& row);

struct TaskRow {
  TaskState state;
  GroupId group = 0;
};

struct GroupCount {
  GroupId group;
  std::int64_t count;
};

/// Not thread-safe.
class ViewFile {
 public:
  /// Throws CorruptViewsError if `file` is missing or has another `state_store_version`.
  ViewFile(const std::filesystem::path& file, Database::Mode mode);

  Database& database() { return database_; }
  /// The reference is valid as long as the connection is.
  Statement& prepare_cached(std::string_view sql);

  /// `last_task` is not stored, and is 0.
  ShardHead read_head(ShardId shard);
  void write_head(ShardId shard, const ShardHead& head);
  std::optional<TaskRow> find_task(TaskId id);
  std::vector<TaskId> list_tasks_with_label(LabelHash label, std::size_t limit = SIZE_MAX);
  std::optional<Entity> find_entity(EntityType entity_type, std::string_view domain, std::string_view name);

  const TaskGroup& get_group(GroupId id);
  /// An empty `predicate` matches every group.
  std::vector<GroupCount> list_nonempty_groups(const GroupPredicate& predicate = {});
  /// Loads the groups added since the last call, and returns all groups.
  GroupTable& load_groups();
  /// Drops the groups that have been deleted from the file. Invalidates every reference to a group.
  void reload_groups();
  /// Calls `reload_groups` if the number of loaded groups has doubled since its last call.
  void prune_groups();

 private:
  Database database_;
  std::map<std::string, Statement, std::less<>> statements_;
  Statement select_task_;
  GroupTable groups_;
  std::size_t reloaded_group_count_ = 0;
};

}  // namespace waybill
