#include "tools/server/api/task_json/subscription_json.hpp"

#include "events/message/message_type.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

std::unique_ptr<schema::SubscriptionT> read_type_pattern(json::Value type) {
  auto subscription = std::make_unique<schema::SubscriptionT>();
  subscription->type = type.get_string();
  check_type_pattern(subscription->type, type.get_path());
  return subscription;
}

std::unique_ptr<schema::SubscriptionT> read_subscription(json::Value object) {
  auto subscription = read_type_pattern(object.require_object({"type", "attributes"})["type"]);
  subscription->attributes = read_attributes(object["attributes"], limits::subscription_attributes_max);
  return subscription;
}

}  // namespace

std::vector<std::unique_ptr<schema::SubscriptionT>> read_subscriptions(json::Value subscriptions) {
  std::vector<std::unique_ptr<schema::SubscriptionT>> result;
  if (!subscriptions) return result;
  for (const json::Value object : subscriptions.get_items(limits::subscriptions_max))
    result.push_back(read_subscription(object));
  return result;
}

std::vector<std::unique_ptr<schema::SubscriptionT>> read_allowed_types(json::Value allowed_types) {
  std::vector<std::unique_ptr<schema::SubscriptionT>> result;
  if (!allowed_types) return result;
  for (const json::Value item : allowed_types.get_items(limits::subscriptions_max)) {
    result.push_back(item.has_type(json::Type::string) ? read_type_pattern(item) : read_subscription(item));
    if (result.back()->type.starts_with(reserved_type_prefix))
      item.throw_invalid_value(
          "cannot begin with \"waybill.\", because alerts name other partners and services");
  }
  return result;
}

}  // namespace waybill::api
