// The rules for the subscriptions that a partner chooses from its `allowed_types`.
#pragma once

#include <set>
#include <string>

#include "schemas/entity_generated.h"

namespace waybill {

/// Whether the partner may add and remove `subscription`: an allowed entry includes its type, and has exactly
/// its attributes. Only an admin changes any other subscription.
bool is_selectable(const schema::PartnerT& partner, const schema::SubscriptionT& subscription);
/// The types of the selectable subscriptions.
std::set<std::string> list_selected_types(const schema::PartnerT& partner);

// These throw a RequestError.

/// Replaces the selectable subscriptions. Each type gets the attributes of each allowed entry that includes
/// it.
void select_types(schema::PartnerT& partner, const std::set<std::string>& types);
/// Completes and validates the lists of a PUT. `stored` is null for a new partner. An omitted `allowed_types`
/// is kept. So are omitted `subscriptions`, if either partner has allowed types; the selected ones follow a
/// change of those.
void merge_subscriptions(schema::PartnerT& requested, const schema::PartnerT* stored);

}  // namespace waybill
