#include "events/partner/allowed_types.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "events/message/message_type.hpp"
#include "events/support/buffers.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
namespace {

using SubscriptionList = std::vector<std::unique_ptr<schema::SubscriptionT>>;

/// The pattern of the types that both match. Empty if there are none.
std::string_view intersect_patterns(std::string_view first, std::string_view second) {
  if (includes_pattern(first, second)) return second;
  return includes_pattern(second, first) ? first : std::string_view();
}

bool includes_attributes(const schema::SubscriptionT& superset, const schema::SubscriptionT& subset) {
  const auto to_pair = [](const auto& attribute) { return std::tie(attribute->name, attribute->value); };
  return std::ranges::includes(superset.attributes, subset.attributes, {}, to_pair, to_pair);
}

bool has_same_attributes(const schema::SubscriptionT& first, const schema::SubscriptionT& second) {
  return first.attributes.size() == second.attributes.size() && includes_attributes(first, second);
}

/// Those that the partner cannot change.
SubscriptionList list_fixed_subscriptions(const schema::PartnerT& partner) {
  SubscriptionList fixed;
  for (const auto& subscription : partner.subscriptions) {
    if (!is_selectable(partner, *subscription)) fixed.push_back(clone(subscription));
  }
  return fixed;
}

/// Appends a subscription for the part of each type that each allowed entry includes.
void append_allowed_subscriptions(schema::PartnerT& partner, const std::set<std::string>& types) {
  std::set<std::string> packed_subscriptions;
  for (const auto& subscription : partner.subscriptions) packed_subscriptions.insert(pack(*subscription));
  for (const auto& allowed : partner.allowed_types) {
    for (const std::string& type : types) {
      const std::string_view intersection = intersect_patterns(allowed->type, type);
      if (intersection.empty()) continue;
      auto subscription = clone(allowed);
      subscription->type = intersection;
      if (!packed_subscriptions.insert(pack(*subscription)).second) continue;
      if (partner.subscriptions.size() == limits::subscriptions_max) {
        throw make_too_large(fmt::format("the partner would have over {} subscriptions; select fewer types",
                                         limits::subscriptions_max));
      }
      partner.subscriptions.push_back(std::move(subscription));
    }
  }
}

/// An attribute condition may be all that keeps other customers' messages from the partner.
void check_conditions_enforced(const schema::PartnerT& partner) {
  for (const auto& fixed : list_fixed_subscriptions(partner)) {
    for (const auto& allowed : partner.allowed_types) {
      if (intersect_patterns(allowed->type, fixed->type).empty() || !includes_attributes(*fixed, *allowed) ||
          has_same_attributes(*fixed, *allowed))
        continue;
      throw make_invalid_field(
          "allowed_types",
          fmt::format("has \"{}\" with fewer attributes than the subscription \"{}\", so the partner "
                      "could drop that condition; give both the same attributes",
                      allowed->type, fixed->type));
    }
  }
}

}  // namespace

bool is_selectable(const schema::PartnerT& partner, const schema::SubscriptionT& subscription) {
  return std::ranges::any_of(partner.allowed_types, [&](const auto& allowed) {
    return includes_pattern(allowed->type, subscription.type) && has_same_attributes(*allowed, subscription);
  });
}

std::set<std::string> list_selected_types(const schema::PartnerT& partner) {
  std::set<std::string> types;
  for (const auto& subscription : partner.subscriptions) {
    if (is_selectable(partner, *subscription)) types.insert(subscription->type);
  }
  return types;
}

void select_types(schema::PartnerT& partner, const std::set<std::string>& types) {
  for (const std::string& type : types) {
    const auto includes_type = [&](const auto& allowed) { return includes_pattern(allowed->type, type); };
    if (std::ranges::any_of(partner.allowed_types, includes_type)) continue;
    throw RequestError(ErrorKind::forbidden, "type_not_allowed",
                       fmt::format("types has \"{}\", which no entry of allowed_types includes", type));
  }
  partner.subscriptions = list_fixed_subscriptions(partner);
  append_allowed_subscriptions(partner, types);
}

void merge_subscriptions(schema::PartnerT& requested, const schema::PartnerT* stored) {
  const bool omits_allowed_types = std::exchange(requested.omits_allowed_types, false);
  const bool omits_subscriptions = std::exchange(requested.omits_subscriptions, false);
  if (stored && omits_allowed_types) {
    for (const auto& allowed : stored->allowed_types) requested.allowed_types.push_back(clone(allowed));
  }
  if (stored && omits_subscriptions && !(stored->allowed_types.empty() && requested.allowed_types.empty())) {
    const auto pack_entry = [](const auto& entry) { return pack(*entry); };
    // Without allowed types, the subscriptions become fixed. An admin may have set them.
    if (requested.allowed_types.empty() ||
        std::ranges::equal(stored->allowed_types, requested.allowed_types, {}, pack_entry, pack_entry)) {
      for (const auto& subscription : stored->subscriptions)
        requested.subscriptions.push_back(clone(subscription));
    } else {
      requested.subscriptions = list_fixed_subscriptions(*stored);
      append_allowed_subscriptions(requested, list_selected_types(*stored));
    }
  }
  check_conditions_enforced(requested);
}

}  // namespace waybill
