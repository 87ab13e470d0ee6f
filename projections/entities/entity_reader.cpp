#include "projections/entities/entity_reader.hpp"

#include <algorithm>

namespace waybill {
namespace {

bool includes_domain(const DomainSet& domains, std::string_view domain) {
  return !domains || std::ranges::contains(*domains, domain);
}

}  // namespace

std::optional<Entity> EntityReader::find_entity(EntityType entity_type, std::string_view domain,
                                                std::string_view name) {
  return file_.find_entity(entity_type, domain, name);
}

Page<Entity> EntityReader::list_entities(EntityType entity_type, const DomainSet& domains, std::size_t limit,
                                         std::string_view cursor) {
  // The cursor is DOMAIN/NAME. A name contains no slash.
  const std::size_t slash = cursor.find('/');
  if (!cursor.empty() && slash == std::string_view::npos) throw make_invalid_cursor_error();
  auto rows = file_
                  .prepare_cached(
                      "SELECT checksum, entity, domain FROM entities "
                      "WHERE subject = ? AND (domain, name) > (?, ?) ORDER BY domain, name")
                  .query(entity_type, cursor.substr(0, slash), cursor.substr(slash + 1));
  Page<Entity> page;
  while (limit && !page.next && rows.next()) {
    if (!includes_domain(domains, rows.text(2))) continue;
    if (page.items.size() < limit) {
      page.items.push_back(decode_entity_row(rows));
    } else {
      page.next = make_entity_cursor(page.items.back());
    }
  }
  return page;
}

std::vector<Entity> EntityReader::list_as2_partners(std::string_view local_id, std::string_view partner_id) {
  // Searching the bytes avoids decoding most rows.
  auto rows = file_
                  .prepare_cached(
                      "SELECT checksum, entity FROM entities WHERE subject = ? AND instr(entity, ?) "
                      "ORDER BY domain, name")
                  .query(EntityType::partner, Bytes{partner_id});
  std::vector<Entity> partners;
  while (rows.next()) {
    Entity partner = decode_entity_row(rows);
    const auto& as2 = partner.partner->as2;
    if (as2 && as2->local_id == local_id && as2->partner_id == partner_id)
      partners.push_back(std::move(partner));
  }
  return partners;
}

std::vector<Entity> EntityReader::list_schedule_children(std::string_view domain, std::string_view parent) {
  // Children are named PARENT@NODE, and 'A' follows '@' in ASCII.
  auto rows = file_
                  .prepare_cached(
                      "SELECT checksum, entity FROM entities WHERE subject = ?1 AND domain = ?2 "
                      "AND name > ?3 || '@' AND name < ?3 || 'A' ORDER BY name")
                  .query(EntityType::schedule, domain, parent);
  std::vector<Entity> children;
  while (rows.next()) {
    Entity child = decode_entity_row(rows);
    if (child.schedule && child.schedule->parent == parent) children.push_back(std::move(child));
  }
  return children;
}

std::vector<SkippedRun> EntityReader::list_skipped_runs(std::string_view domain, std::string_view schedule) {
  auto rows =
      file_
          .prepare_cached("SELECT at, reason FROM skips WHERE domain = ? AND name = ? ORDER BY position DESC")
          .query(domain, schedule);
  std::vector<SkippedRun> skips;
  while (rows.next()) skips.push_back({rows.integer(0), std::string(schedule), std::string(rows.text(1))});
  return skips;
}

}  // namespace waybill
