// Converts subscriptions from and to the API's JSON.
#pragma once

#include <memory>
#include <vector>

#include "events/message/subscription_index.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::api {

/// None if the value is missing.
std::vector<std::unique_ptr<schema::SubscriptionT>> read_subscriptions(json::Value subscriptions);
/// The same, but an item may be a pattern alone.
std::vector<std::unique_ptr<schema::SubscriptionT>> read_allowed_types(json::Value allowed_types);
void write_subscriptions(JsonWriter& out, Subscriptions subscriptions);

}  // namespace waybill::api
