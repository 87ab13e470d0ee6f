// Queries the audit trail.
#pragma once

#include <map>

#include "events/commit/frame_source.hpp"
#include "projections/entities/entity_reader.hpp"

namespace waybill {

/// A cleanup, an erasure or a bulk action, summed over its slices so far.
struct AuditedOperation {
  /// A JSON object.
  std::string filter;
  std::int64_t matched_count = 0, changed_count = 0;
};

struct AuditEntry {
  /// Selects the older entries, in every shard. Cursors sort as their entries do.
  std::string cursor;
  Timestamp at = 0;
  /// The name of a ChangeType or of an OperationType.
  std::string verb;
  /// One of `list_audit_subjects`.
  std::string subject;
  std::string domain, name, by, reason;
  /// `before` is unset for a creation, `after` for a removal, and both for an operation.
  std::optional<Entity> before, after;
  /// The credentials that a user overwrote, also if with the same value. A user's credential is `token`.
  std::vector<std::string> replaced_credentials;
  std::optional<AuditedOperation> operation;
};

struct AuditFilter {
  DomainSet domains;
  /// A domain's users must not see the audit trail of a deleted domain with the same name.
  std::map<std::string, Timestamp> domain_creation_times;
  std::optional<std::string> subject, name, by;
  /// `until` is exclusive.
  Timestamp since = 0, until = timestamp_max;
};

/// The names of the entity types, and `operation_subject`.
std::vector<std::string_view> list_audit_subjects();

class AuditReader {
 public:
  AuditReader(ViewFile& file, FrameSource& frames) : file_(file), frames_(frames) {}

  /// Newest first. Excludes routine changes by the server, such as `fire` and `skip`. A page of large
  /// entities ends before `limit`. A malformed cursor throws RequestError.
  Page<AuditEntry> list_audit_entries(const AuditFilter& filter, std::size_t limit,
                                      std::string_view cursor = {});

 private:
  /// The time and id of a row, by which the trail is ordered.
  using SortKey = std::pair<Timestamp, std::int64_t>;

  static SortKey parse_audit_cursor(std::string_view cursor);
  /// Returns the `count` highest matching keys below `end`, in descending order.
  std::vector<SortKey> list_sort_keys(const AuditFilter& filter, SortKey end, std::size_t count);
  /// Adds the size of the frames that it reads to `byte_count`.
  AuditEntry read_audit_entry(std::int64_t id, std::size_t& byte_count);

  ViewFile& file_;
  FrameSource& frames_;
};

}  // namespace waybill
