#include "projections/entities/entity_fold.hpp"

#include "events/support/buffers.hpp"
#include "projections/entities/audit_fold.hpp"

namespace waybill {
namespace {

constexpr int retained_skips_max = 100;

/// A coalesced catch-up run and a suspension for lateness also skip runs.
bool skips_runs(const EntityChange& change) {
  return change.verb == ChangeType::skip ||
         (!change.reason.empty() && (change.verb == ChangeType::fire || change.verb == ChangeType::suspend));
}

void truncate_skips(ViewFile& file, const Entity& schedule, int count) {
  file.prepare_cached(
          "DELETE FROM skips WHERE domain = ?1 AND name = ?2 AND position <= (SELECT position FROM skips "
          "WHERE domain = ?1 AND name = ?2 ORDER BY position DESC LIMIT 1 OFFSET ?3)")
      .run(schedule.domain, schedule.name, count);
}

}  // namespace

void fold_change(ViewFile& file, const EntityChange& change, ShardId shard, Position position) {
  const Entity& target = *change.entity;
  std::optional<Entity> before = file.find_entity(target.subject, target.domain, target.name);
  if (!is_internal_type(target.subject)) fold_audited_change(file, change, before, shard, position);
  if (change.verb == ChangeType::remove) {
    file.prepare_cached("DELETE FROM entities WHERE subject = ? AND domain = ? AND name = ?")
        .run(target.subject, target.domain, target.name);
    if (target.subject == EntityType::schedule) truncate_skips(file, target, 0);
  } else {
    Entity entity = std::move(before).value_or(Entity{});
    apply(entity, change);
    const std::string bytes = pack(entity);
    file.prepare_cached(
            "INSERT INTO entities VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) "
            "ON CONFLICT DO UPDATE SET checksum = ?5, entity = ?6, position = ?7, "
            "settings_position = iif(?8, ?7, settings_position)")
        .run(target.subject, target.domain, target.name, shard, fast_hash(bytes), Bytes{bytes}, position,
             has_settings(change.verb));
  }

  if (skips_runs(change)) {
    file.prepare_cached("INSERT INTO skips VALUES (?, ?, ?, ?, ?)")
        .run(target.domain, target.name, position, change.at, change.reason);
    truncate_skips(file, target, retained_skips_max);
  }
}

}  // namespace waybill
