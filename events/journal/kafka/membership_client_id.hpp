// What a node advertises to the consumer group, in its Kafka client id.
#pragma once

#include <limits>
#include <optional>

#include "events/journal/kafka/kafka_journal.hpp"

namespace waybill::kafka {

struct GroupMember {
  KafkaNode node;
  /// A node that holds the DirectoryLock knows that any other member with the same `mirror_id` is dead.
  std::string mirror_id;
  /// Of two members that conflict, the one that joined later must exit. The maximum until it joins.
  Timestamp joined_at = std::numeric_limits<Timestamp>::max();
  /// False for a node from before the assignment topic, which cannot run beside a newer node.
  bool advertises_format = true;
};

std::string format_client_id(const GroupMember& member);
/// Returns nullopt if `text` is not the client id of a node.
std::optional<GroupMember> parse_client_id(std::string_view text);

}  // namespace waybill::kafka
