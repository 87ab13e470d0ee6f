#include "events/journal/kafka/assignment_record.hpp"

#include "events/support/buffers.hpp"
#include "schemas/assignment_generated.h"

namespace waybill::kafka {
namespace {

std::unique_ptr<schema::MemberIdT> make_member_id(const std::string& name, std::uint64_t incarnation) {
  return std::make_unique<schema::MemberIdT>(schema::MemberIdT{{}, name, incarnation});
}

}  // namespace

std::string encode_assignment_record(const AssignmentRecord& record) {
  schema::AssignmentRecordT stored;
  if (const auto* status = std::get_if<MemberStatus>(&record)) {
    stored.author = make_member_id(status->name, status->incarnation);
    stored.status =
        std::make_unique<schema::MemberStatusT>(schema::MemberStatusT{{},
                                                                      status->ready_shards.to_ullong(),
                                                                      status->stored_shards.to_ullong(),
                                                                      status->is_leaving,
                                                                      status->active_shards.to_ullong()});
  } else {
    const auto& [author_name, author_incarnation, plan] = std::get<PlanRecord>(record);
    stored.author = make_member_id(author_name, author_incarnation);
    stored.plan = std::make_unique<schema::AssignmentPlanT>();
    for (const auto& [name, incarnation] : plan.members)
      stored.plan->members.push_back(make_member_id(name, incarnation));
    for (const auto& [keepers, target_owner, target_standbys] : plan.shards) {
      stored.plan->shards.push_back(std::make_unique<schema::ShardAssignmentT>(schema::ShardAssignmentT{
          {}, keepers.owner, keepers.standbys, keepers.catching_up, target_owner, target_standbys}));
    }
  }
  flatbuffers::FlatBufferBuilder builder;
  schema::FinishAssignmentRecordBuffer(builder, schema::AssignmentRecord::Pack(builder, &stored));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

std::optional<AssignmentRecord> parse_assignment_record(std::string_view bytes, ShardId shard_count) {
  // A record in a fetched batch is not aligned.
  const std::string aligned(bytes);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(aligned.data()), aligned.size());
  if (!schema::VerifyAssignmentRecordBuffer(verifier)) return std::nullopt;
  const auto stored = unpack<schema::AssignmentRecord>(aligned);
  if (stored.status) {
    const ShardSet all_shards = make_full_shard_set(shard_count);
    return MemberStatus{stored.author->name,
                        stored.author->incarnation,
                        ShardSet(stored.status->ready_shards) & all_shards,
                        ShardSet(stored.status->stored_shards) & all_shards,
                        stored.status->is_leaving,
                        ShardSet(stored.status->active_shards) & all_shards};
  }
  if (!stored.plan || stored.plan->shards.size() != shard_count) return std::nullopt;
  PlanRecord record{stored.author->name, stored.author->incarnation};
  for (const auto& member : stored.plan->members) record.plan.members[member->name] = member->incarnation;
  for (const auto& shard : stored.plan->shards) {
    record.plan.shards.push_back(
        {{shard->owner, shard->standbys, shard->catching_up}, shard->target_owner, shard->target_standbys});
  }
  return record;
}

}  // namespace waybill::kafka
