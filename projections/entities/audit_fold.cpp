#include "projections/entities/audit_fold.hpp"

#include "events/support/buffers.hpp"

namespace waybill {
namespace {

/// The server's routine changes are excluded, because they would outnumber the users' changes.
bool is_audited(const EntityChange& change) {
  const ChangeType change_type = change.verb;
  if (change_type == ChangeType::drain) return change.by != by_server;
  return change_type != ChangeType::fire && change_type != ChangeType::skip &&
         change_type != ChangeType::finish_drain && change_type != ChangeType::exclude &&
         change_type != ChangeType::pause && change_type != ChangeType::poll;
}

std::uint64_t make_audit_id(ShardId shard, Position position) { return position * shard_count_max + shard; }

std::string pack_without_settings(const Entity& entity) {
  Entity state;
  state.created_at = entity.created_at;
  state.updated_at = entity.updated_at;
  state.runtime_state = clone(entity.runtime_state);
  return pack(state);
}

}  // namespace

void fold_audited_change(ViewFile& file, const EntityChange& change, const std::optional<Entity>& before,
                         ShardId shard, Position position) {
  if (!is_audited(change)) return;
  const Entity& target = *change.entity;
  const std::string state = before ? pack_without_settings(*before) : std::string();
  file.prepare_cached(
          "INSERT INTO audit(id, at, verb, subject, domain, name, author, reason, checksum, state_before, "
          "settings_before) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, "
          "(SELECT settings_position FROM entities WHERE subject = ?11 AND domain = ?5 AND name = ?6))")
      .run(make_audit_id(shard, position), change.at, EnumNameVerb(change.verb),
           EnumNameSubject(target.subject), target.domain, target.name, change.by, change.reason,
           fast_hash(state), Bytes{state}, target.subject);
}

void fold_operation(ViewFile& file, ShardId shard, const Frame& frame) {
  const auto slice = unpack<schema::Operation>(frame.body);
  file.prepare_cached(
          "INSERT INTO audit(id, at, verb, subject, domain, author, filter, matched, changed) "
          "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) "
          "ON CONFLICT DO UPDATE SET matched = matched + ?8, changed = changed + ?9")
      .run(make_audit_id(shard, frame.previous ? frame.previous : frame.position), slice.at,
           EnumNameOperationType(slice.type), operation_subject, slice.domain, slice.by, slice.filter,
           slice.matched, slice.changed);
}

}  // namespace waybill
