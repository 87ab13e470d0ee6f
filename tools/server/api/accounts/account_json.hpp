// The API's JSON for users and domains.
#pragma once

#include "events/account/permissions.hpp"
#include "events/account/placement.hpp"
#include "events/support/json/value.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::api {

/// Accepts one role or a list.
std::set<Role> read_roles(json::Value value);
/// Writes the member `roles`. A domain's value is a string if it has one role, and otherwise a list.
void write_roles(JsonWriter& out, const Caller& caller);
/// `token` is set only in the response that creates it. The stored hash is never written.
void write_user(JsonWriter& out, const Entity& user, std::string_view token = {});
void write_domain(JsonWriter& out, std::string_view name, Timestamp created_at, ShardId shard,
                  bool publish_output);

}  // namespace waybill::api
