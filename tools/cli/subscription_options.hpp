// Subscriptions as text: `order.*`, `order.* region=eu`, or `order.* {"name":"A B"}` for a value with spaces.
#pragma once

#include <string>

#include "events/support/json/shared_value.hpp"
#include "tools/cli/command.hpp"

namespace waybill::cli {

/// Declares --subscribe.
Command& declare_subscribe_option(Command& command);
/// Returns the JSON array of the values of `option`.
std::string parse_subscription_option(const Arguments& arguments, std::string_view option);
/// Joins the items of the array with commas.
std::string format_subscriptions(const json::SharedValue& subscriptions);

}  // namespace waybill::cli
