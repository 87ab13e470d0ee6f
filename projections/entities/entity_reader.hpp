// Queries for partners, queues, schedules, users, domains and services.
#pragma once

#include "projections/state_store/page.hpp"
#include "projections/state_store/view_file.hpp"

namespace waybill {

/// nullopt selects every domain.
using DomainSet = std::optional<std::vector<std::string>>;

/// Selects the entities after `entity`.
inline std::string make_entity_cursor(const Entity& entity) { return entity.domain + '/' + entity.name; }

struct SkippedRun {
  Timestamp at = 0;
  std::string schedule, reason;
};

/// The `domain` of a user or a domain is empty. A malformed cursor throws RequestError.
class EntityReader {
 public:
  explicit EntityReader(ViewFile& file) : file_(file) {}

  std::optional<Entity> find_entity(EntityType entity_type, std::string_view domain, std::string_view name);
  /// Sorted by domain and name. Includes the children of `$all` schedules.
  Page<Entity> list_entities(EntityType entity_type, const DomainSet& domains, std::size_t limit,
                             std::string_view cursor = {});
  /// In every domain.
  std::vector<Entity> list_as2_partners(std::string_view local_id, std::string_view partner_id);
  std::vector<Entity> list_schedule_children(std::string_view domain, std::string_view parent);
  /// Returns the latest 100 skipped runs of `schedule`, newest first.
  std::vector<SkippedRun> list_skipped_runs(std::string_view domain, std::string_view schedule);

 private:
  ViewFile& file_;
};

}  // namespace waybill
