#include "projections/entities/audit_reader.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "events/support/limits.hpp"
#include "projections/entities/audit_fold.hpp"

namespace waybill {
namespace {

constexpr std::size_t audit_page_bytes_max = 4 * limits::mib;

/// Each combination of conditions has its own index.
std::string make_sort_key_query(const AuditFilter& filter) {
  return fmt::format(
      "SELECT at, id FROM audit WHERE subject = ?1{}{}{} AND at >= ?5 AND (at, id) < (?6, ?7) "
      "ORDER BY at DESC, id DESC",
      filter.domains ? " AND domain = ?2" : "", filter.name ? " AND name = ?3" : "",
      filter.by ? " AND author = ?4" : "");
}

/// A PUT copies the ciphertext of each credential that it keeps, and gives each other one a new nonce.
std::vector<std::string> list_replaced_credentials(ChangeType type, const Entity& before,
                                                   const Entity& after) {
  if (type == ChangeType::rotate_token) return {"token"};
  if (type != ChangeType::put || !before.partner || !after.partner) return {};
  std::vector<std::string> fields;
  for (const auto& sealed : after.partner->credentials) {
    // A partner may have two credentials with the field `as2`.
    const auto& previous = before.partner->credentials;
    if (std::ranges::contains(previous, sealed->field, &schema::SealedT::field) &&
        !std::ranges::contains(previous, sealed->box, &schema::SealedT::box) &&
        !std::ranges::contains(fields, sealed->field))
      fields.push_back(sealed->field);
  }
  return fields;
}

}  // namespace

std::vector<std::string_view> list_audit_subjects() {
  std::vector<std::string_view> subjects;
  for (const EntityType type : schema::EnumValuesSubject()) {
    if (!is_internal_type(type)) subjects.emplace_back(EnumNameSubject(type));
  }
  subjects.push_back(operation_subject);
  return subjects;
}

Page<AuditEntry> AuditReader::list_audit_entries(const AuditFilter& filter, std::size_t limit,
                                                 std::string_view cursor) {
  SortKey end{filter.until, 0};
  if (!cursor.empty()) end = std::min(end, parse_audit_cursor(cursor));
  const std::vector<SortKey> keys = list_sort_keys(filter, end, limit + 1);
  Page<AuditEntry> page;
  std::size_t byte_count = 0;
  for (const auto& [at, id] : keys) {
    page.items.push_back(read_audit_entry(id, byte_count));
    if (page.items.size() < limit && byte_count < audit_page_bytes_max) continue;
    if (page.items.size() < keys.size()) page.next = page.items.back().cursor;
    break;
  }
  return page;
}

AuditReader::SortKey AuditReader::parse_audit_cursor(std::string_view cursor) {
  const auto at = parse_id(cursor.substr(0, cursor.size() / 2));
  const auto id = parse_id(cursor.substr(cursor.size() / 2));
  if (!at || !id) throw make_invalid_cursor_error();
  return {*at, *id};
}

std::vector<AuditReader::SortKey> AuditReader::list_sort_keys(const AuditFilter& filter, SortKey end,
                                                              std::size_t count) {
  Statement& query = file_.prepare_cached(make_sort_key_query(filter));
  const std::vector<std::string_view> subjects =
      filter.subject ? std::vector<std::string_view>{*filter.subject} : list_audit_subjects();
  // Merges one index range for each domain and subject.
  std::set<SortKey> keys;
  for (const std::string& domain : filter.domains.value_or(std::vector<std::string>(1))) {
    const auto created = filter.domain_creation_times.find(domain);
    const Timestamp since =
        std::max(filter.since, created == filter.domain_creation_times.end() ? 0 : created->second);
    for (const std::string_view subject : subjects) {
      for (auto rows = query.query(subject, domain, filter.name, filter.by, since, end.first, end.second);
           rows.next();) {
        const SortKey key{rows.integer(0), rows.integer(1)};
        if (keys.size() == count && key < *keys.begin()) break;
        keys.insert(key);
        if (keys.size() > count) keys.erase(keys.begin());
      }
    }
  }
  return {keys.rbegin(), keys.rend()};
}

AuditEntry AuditReader::read_audit_entry(std::int64_t id, std::size_t& byte_count) {
  auto row =
      file_
          .prepare_cached(
              "SELECT checksum, state_before, settings_before, at, verb, subject, domain, name, author, "
              "reason, filter, matched, changed FROM audit WHERE id = ?")
          .query(id);
  if (!row.next()) throw CorruptViewsError(fmt::format("table audit lacks the indexed row {}", id));
  const auto get_text = [&](int column) { return std::string(row.text(column)); };
  AuditEntry entry{.cursor = format_id(row.integer(3)) + format_id(id),
                   .at = row.integer(3),
                   .verb = get_text(4),
                   .subject = get_text(5),
                   .domain = get_text(6),
                   .name = get_text(7),
                   .by = get_text(8),
                   .reason = get_text(9)};
  if (entry.subject == operation_subject) {
    entry.operation = {get_text(10), row.integer(11), row.integer(12)};
    byte_count += entry.operation->filter.size();
    return entry;
  }

  const auto read_change = [&](Position position) {
    const Frame frame = frames_.read_frame(id % shard_count_max, position);
    byte_count += frame.body.size();
    return unpack<schema::Change>(frame.body);
  };
  if (const Position settings_position = row.integer(2)) {
    Entity state = decode_entity_row(row);
    Entity& before = entry.before.emplace(std::move(*read_change(settings_position).entity));
    before.created_at = state.created_at;
    before.updated_at = state.updated_at;
    before.runtime_state = std::move(state.runtime_state);
  }
  const EntityChange change = read_change(id / shard_count_max);
  if (change.verb == ChangeType::remove) return entry;
  apply(entry.after.emplace(entry.before.value_or(Entity{})), change);
  if (entry.before)
    entry.replaced_credentials = list_replaced_credentials(change.verb, *entry.before, *entry.after);
  return entry;
}

}  // namespace waybill
