// Finds the partners and services that subscribe to a message. Only a domain's home shard knows its partners.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "actors/node_context.hpp"
#include "events/message/message.hpp"
#include "events/message/subscription_index.hpp"

namespace waybill {

class Subscribers {
 public:
  explicit Subscribers(const NodeContext& node) : node_(node) {}

  void set_subscriptions(const Entity& partner, Subscriptions subscriptions) {
    SubscriptionIndex& index = partners_by_domain_[partner.domain];
    index.set_subscriptions(partner.name, subscriptions);
    if (index.empty()) partners_by_domain_.erase(partner.domain);
  }

  /// Sorted.
  std::vector<Subscriber> list_subscribers(std::string_view domain, std::string_view type,
                                           Attributes attributes) const {
    std::vector<Subscriber> subscribers;
    const auto add_matches = [&](EntityType subscriber_type, std::vector<std::string> names) {
      for (std::string& name : names) subscribers.emplace_back(subscriber_type, std::move(name));
    };
    if (const auto partners = partners_by_domain_.find(domain); partners != partners_by_domain_.end())
      add_matches(EntityType::partner, partners->second.list_subscribers(type, attributes));
    if (node_.list_subscribed_services)
      add_matches(EntityType::service, node_.list_subscribed_services(domain, type, attributes));
    return subscribers;
  }

 private:
  const NodeContext& node_;
  std::map<std::string, SubscriptionIndex, std::less<>> partners_by_domain_;
};

}  // namespace waybill
