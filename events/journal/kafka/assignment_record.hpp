// Encodes and parses the records of the assignment topic.
#pragma once

#include <optional>
#include <variant>

#include "events/journal/shard_assignment.hpp"

namespace waybill::kafka {

struct PlanRecord {
  std::string author_name;
  std::uint64_t author_incarnation = 0;
  AssignmentPlan plan;

  bool operator==(const PlanRecord&) const = default;
};

using AssignmentRecord = std::variant<MemberStatus, PlanRecord>;

std::string encode_assignment_record(const AssignmentRecord& record);
/// Returns nullopt unless `bytes` is a valid record for a journal with `shard_count` shards.
std::optional<AssignmentRecord> parse_assignment_record(std::string_view bytes, ShardId shard_count);

}  // namespace waybill::kafka
