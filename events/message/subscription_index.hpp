// Finds the subscribers of a message, at a cost that does not depend on the subscriptions that it fails.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include "schemas/entity_generated.h"

namespace waybill {

using Subscriptions = std::span<const std::unique_ptr<schema::SubscriptionT>>;
/// Sorted by name.
using Attributes = std::span<const std::unique_ptr<schema::AttributeT>>;

/// A trie. A subscription's path is its pattern, and then its attributes in order.
class SubscriptionIndex {
 public:
  /// Replaces the subscriptions of `subscriber`.
  void set_subscriptions(const std::string& subscriber, Subscriptions subscriptions);
  /// Sorted, and each once.
  std::vector<std::string> list_subscribers(std::string_view type, Attributes attributes) const;
  bool empty() const { return nodes_.empty(); }

 private:
  struct Node {
    /// The subscriptions that end at it or below it.
    std::size_t subscription_count = 0;
    /// Those that end at it, counted by subscriber.
    absl::btree_map<std::string, int> subscribers;
  };

  void count_subscription(const std::string& subscriber, const schema::SubscriptionT& subscription,
                          int delta);
  void collect_subscribers(const std::string& path, Attributes attributes,
                           std::vector<std::string>& subscribers) const;

  absl::flat_hash_map<std::string, Node> nodes_;
  absl::flat_hash_map<std::string, std::vector<schema::SubscriptionT>> subscriptions_;
};

}  // namespace waybill
