#include "projections/state_store/view_file.hpp"

#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "projections/state_store/label_cursor.hpp"
#include "projections/state_store/schema.hpp"

namespace waybill {
namespace {

Database open_views(const std::filesystem::path& file, Database::Mode mode) {
  if (!std::filesystem::exists(file)) throw CorruptViewsError(file.string() + " is missing");
  Database database(file, mode);
  const std::int64_t version = database.query_integer("PRAGMA user_version");
  if (version != state_store_version) {
    throw CorruptViewsError(
        fmt::format("{} has version {}, not {}", file.string(), version, state_store_version));
  }
  return database;
}

std::uint64_t compute_head_checksum(ShardId shard, const ShardHead& head) {
  return fast_hash(as_bytes(head.hash), head.number * shard_count_max + shard);
}

}  // namespace

bool is_views_corruption(const std::exception& error) {
  // The journal reports its corruption as CorruptionError, never as DatabaseError.
  const auto* database = dynamic_cast<const DatabaseError*>(&error);
  return database ? database->is_corruption() || database->is_schema_mismatch()
                  : dynamic_cast<const CorruptViewsError*>(&error) != nullptr;
}

Entity decode_entity_row(const Statement::Rows& row) {
  // The copy is aligned.
  const std::string bytes(row.bytes(1));
  if (fast_hash(bytes) != static_cast<std::uint64_t>(row.integer(0))) {
    throw CorruptViewsError("the row of a partner, queue, schedule, user or domain is corrupt");
  }
  return unpack<schema::Entity>(bytes);
}

ViewFile::ViewFile(const std::filesystem::path& file, Database::Mode mode)
    : database_(open_views(file, mode)),
      select_task_(database_.prepare("SELECT grp, state FROM tasks WHERE id = ?")) {}

Statement& ViewFile::prepare_cached(std::string_view sql) {
  auto found = statements_.find(sql);
  if (found == statements_.end()) found = statements_.emplace(sql, database_.prepare(sql)).first;
  return found->second;
}

ShardHead ViewFile::read_head(ShardId shard) {
  ShardHead head;
  auto row = prepare_cached("SELECT number, hash, checksum FROM shards WHERE shard = ?").query(shard);
  if (row.next()) {
    head.number = row.integer(0);
    row.bytes(1).copy(reinterpret_cast<char*>(head.hash.data()), head.hash.size());
    if (static_cast<std::uint64_t>(row.integer(2)) != compute_head_checksum(shard, head)) {
      throw CorruptViewsError(fmt::format("the row of shard {} is corrupt", shard));
    }
  }
  return head;
}

void ViewFile::write_head(ShardId shard, const ShardHead& head) {
  prepare_cached("REPLACE INTO shards VALUES (?, ?, ?, ?)")
      .run(shard, head.number, Bytes{as_bytes(head.hash)}, compute_head_checksum(shard, head));
}

std::optional<TaskRow> ViewFile::find_task(TaskId id) {
  auto row = select_task_.query(id);
  if (!row.next()) return std::nullopt;
  const GroupId group = row.integer(0);
  return TaskRow{ChecksummedState::decode(row.bytes(1), id, group), group};
}

std::vector<TaskId> ViewFile::list_tasks_with_label(LabelHash label, std::size_t limit) {
  std::vector<TaskId> ids;
  LabelCursor cursor(*this, label, {0, task_id_end});
  for (TaskId id = 0; ids.size() < limit && (id = cursor.next());) ids.push_back(id);
  return ids;
}

std::optional<Entity> ViewFile::find_entity(EntityType entity_type, std::string_view domain,
                                            std::string_view name) {
  auto row =
      prepare_cached("SELECT checksum, entity FROM entities WHERE subject = ? AND domain = ? AND name = ?")
          .query(entity_type, domain, name);
  return row.next() ? std::optional(decode_entity_row(row)) : std::nullopt;
}

const TaskGroup& ViewFile::get_group(GroupId id) {
  const TaskGroup* group = (id < groups_.next_id() ? groups_ : load_groups()).find(id);
  if (!group) throw CorruptViewsError(fmt::format("group {} is missing", id));
  return *group;
}

std::vector<GroupCount> ViewFile::list_nonempty_groups(const GroupPredicate& predicate) {
  std::vector<GroupCount> found;
  auto rows = prepare_cached("SELECT id, count FROM groups WHERE count > 0").query();
  while (rows.next()) {
    const GroupId id = rows.integer(0);
    const TaskGroup& group = get_group(id);
    if (!predicate || predicate(group)) found.push_back({id, rows.integer(1)});
  }
  return found;
}

GroupTable& ViewFile::load_groups() {
  auto rows = prepare_cached(
                  "SELECT id, domain, service, partner, queue, node, status, run_state, long_running, "
                  "was_aborted, inbound, acknowledgement FROM groups WHERE id >= ? ORDER BY id")
                  .query(groups_.next_id());
  while (rows.next()) {
    const auto status = parse_status(rows.text(6));
    const auto run_state = parse_run_state(rows.text(7));
    if (rows.integer(0) < groups_.next_id() || rows.integer(0) >= UINT32_MAX || !status || !run_state) {
      throw CorruptViewsError(fmt::format("group {} is corrupt", rows.integer(0)));
    }
    groups_.append(rows.integer(0),
                   {rows.text(1), rows.text(2), rows.text(3), rows.text(4), rows.text(5), *status, *run_state,
                    rows.integer(8) != 0, rows.integer(9) != 0, rows.integer(10) != 0,
                    static_cast<AcknowledgementStatus>(rows.integer(11))});
  }
  return groups_;
}

void ViewFile::reload_groups() {
  groups_ = {};
  reloaded_group_count_ = load_groups().size();
}

void ViewFile::prune_groups() {
  if (groups_.size() > 2 * reloaded_group_count_) reload_groups();
}

}  // namespace waybill
