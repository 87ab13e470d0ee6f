#include "events/message/subscription_index.hpp"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "events/message/message_type.hpp"

namespace waybill {
namespace {

/// A pattern has no space, and the lengths delimit names and values, which may have any character.
std::string extend_path(const std::string& path, const schema::AttributeT& attribute) {
  return absl::StrCat(path, " ", attribute.name.size(), " ", attribute.value.size(), " ", attribute.name,
                      attribute.value);
}

}  // namespace

void SubscriptionIndex::set_subscriptions(const std::string& subscriber, Subscriptions subscriptions) {
  if (const auto previous = subscriptions_.extract(subscriber)) {
    for (const auto& subscription : previous.mapped()) count_subscription(subscriber, subscription, -1);
  }
  for (const auto& subscription : subscriptions)
    count_subscription(subscriber, subscriptions_[subscriber].emplace_back(*subscription), 1);
}

void SubscriptionIndex::count_subscription(const std::string& subscriber,
                                           const schema::SubscriptionT& subscription, int delta) {
  std::string path = subscription.type;
  for (std::size_t depth = 0;; path = extend_path(path, *subscription.attributes[depth++])) {
    const bool is_last = depth == subscription.attributes.size();
    Node& node = nodes_[path];
    if (is_last && (node.subscribers[subscriber] += delta) == 0) node.subscribers.erase(subscriber);
    node.subscription_count += delta;
    if (node.subscription_count == 0) nodes_.erase(path);
    if (is_last) return;
  }
}

std::vector<std::string> SubscriptionIndex::list_subscribers(std::string_view type,
                                                             Attributes attributes) const {
  std::vector<std::string> subscribers;
  if (empty()) return subscribers;
  for (const std::string& pattern : list_matching_patterns(type))
    collect_subscribers(pattern, attributes, subscribers);
  std::ranges::sort(subscribers);
  subscribers.erase(std::ranges::unique(subscribers).begin(), subscribers.end());
  return subscribers;
}

void SubscriptionIndex::collect_subscribers(const std::string& path, Attributes attributes,
                                            std::vector<std::string>& subscribers) const {
  const auto node = nodes_.find(path);
  if (node == nodes_.end()) return;
  for (const auto& entry : node->second.subscribers) subscribers.push_back(entry.first);
  for (std::size_t index = 0; index < attributes.size(); ++index)
    collect_subscribers(extend_path(path, *attributes[index]), attributes.subspan(index + 1), subscribers);
}

}  // namespace waybill
