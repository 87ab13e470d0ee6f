// Handles requests that change a partner. The rules are in events/partner.
#pragma once

#include "actors/shard/dispatch/delivery_queues.hpp"
#include "actors/shard/state/partner_changes.hpp"
#include "actors/shard/state/task_relations.hpp"

namespace waybill {

struct Partners {
  const ShardTime& time;
  CommitLog& log;
  DispatchQueues& queues;
  DeliveryQueues& delivery_queues;
  TaskRelations& relations;
  const PartnerChanges& changes;
  Subscribers& subscribers;
  /// See NodeContext.
  const std::function<void(const Entity&)>& check_credentials;
  const std::function<std::unique_ptr<schema::PartnerT>(const Entity&)>& reencrypt_credentials;
  const std::function<std::shared_ptr<void>(const Entity&)>& start_poll;

  /// Adds a stored partner, after the delivery queues are loaded.
  void load(Entity partner) const;
  /// For a removal, `schedule` names one that delivers to the partner, or is empty.
  Reply handle_change(const Request& request, schema::ChangeEntityT& change, std::string_view schedule) const;
  /// Stores each partner's credentials again, unless they are under the active secret.
  void reencrypt_all() const;

 private:
  Reply put_partner(const Request& request, Entity requested) const;
  void remove_partner(DispatchQueue& queue, std::string_view schedule, std::string_view by) const;
  void activate_settings(DispatchQueue& queue) const;
};

}  // namespace waybill
