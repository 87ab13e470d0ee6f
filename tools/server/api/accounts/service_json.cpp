#include "tools/server/api/accounts/service_json.hpp"

#include "events/task/defaults.hpp"
#include "tools/server/api/task_json/subscription_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

constexpr std::int64_t service_concurrency_max = 1'000'000;

/// One overload for each type of field. The field is set.
struct PolicyValueWriter {
  void operator()(std::uint32_t limit) const { out.number(limit); }
  void operator()(const std::optional<std::int64_t>& number) const { out.number(number.value()); }
  void operator()(const std::unique_ptr<Retry>& retry) const { write_retry(out, *retry); }
  void operator()(const std::unique_ptr<schema::RateT>& rate) const {
    out.begin_object().key("limit").number(rate->limit).key("per_ms").number(rate->per_ms).end_object();
  }
  void operator()(schema::OnAbort on_abort) const { out.string(EnumNameOnAbort(on_abort)); }
  void operator()(schema::Kind kind) const { out.string(EnumNameKind(kind)); }
  void operator()(schema::Interruption rule) const { out.string(EnumNameInterruption(rule)); }

  JsonWriter& out;
};

template <class Field>
void write_policy_field(JsonWriter& out, const ServicePolicy* policy, Field ServicePolicy::* field) {
  has_policy_field(policy, field) ? PolicyValueWriter{out}(policy->*field) : void(out.null());
}

ServicePolicy make_default_policy(std::int64_t threshold) {
  schema::TaskSpecT spec;
  fill_defaults(spec, {});
  ServicePolicy policy;
  policy.retry = std::make_unique<Retry>();
  policy.on_abort = spec.on_abort;
  policy.kind = spec.kind;
  policy.interruption = spec.interruption;
  policy.threshold = threshold;
  return policy;
}

void write_effective_policy(JsonWriter& out, const ServiceStatus& service, std::int64_t threshold) {
  const ServicePolicy* stored = find_stored_policy(service.stored.get());
  const ServicePolicy* configured = service.configured.get();
  const ServicePolicy defaults = make_default_policy(threshold);
  out.begin_object();
  for_each_policy_field([&](std::string_view name, auto field) {
    const auto [policy, source] = has_policy_field(stored, field)       ? std::pair(stored, "api")
                                  : has_policy_field(configured, field) ? std::pair(configured, "file")
                                                                        : std::pair(&defaults, "default");
    write_policy_field(out.key(name).begin_object().key("value"), policy, field);
    out.key("source").string(source).end_object();
  });
  out.end_object();
}

void write_stored_members(JsonWriter& out, const Entity& service) {
  out.key("name").string(service.name).key("domain").string(service.domain);
  out.key("partitions").number(service.service->partitions);
  write_subscriptions(out.key("subscriptions"), service.service->subscriptions);
  for_each_policy_field([&](std::string_view name, auto field) {
    write_policy_field(out.key(name), find_stored_policy(&service), field);
  });
  const EntityState state = service.runtime_state ? *service.runtime_state : EntityState{};
  out.key("held").boolean(state.held).key("hold_reason").string_or_null(state.hold_reason);
  out.key("hold_until").time_or_null(state.hold_until);
  out.key("created_at").time_or_null(service.created_at).key("updated_at").time_or_null(service.updated_at);
}

}  // namespace

json::Names get_service_fields() {
  static const auto fields = [] {
    std::vector<std::string_view> names{"partitions", "subscriptions"};
    for_each_policy_field([&](std::string_view name, auto) { names.push_back(name); });
    return names;
  }();
  return fields;
}

ServicePolicy read_service_policy(json::Value object, std::vector<std::string_view> other_fields) {
  for_each_policy_field([&](std::string_view name, auto) { other_fields.push_back(name); });
  object.require_object(other_fields);
  ServicePolicy policy;
  if (const auto limit = object["concurrency"])
    policy.concurrency = limit.get_integer(1, service_concurrency_max);
  if (const auto limit = object["concurrency_per_key"])
    policy.concurrency_per_key = limit.get_integer(1, service_concurrency_max);
  if (const auto rate = object["rate"]) policy.rate = std::make_unique<schema::RateT>(read_rate(rate));
  if (const auto retry = object["retry"]) policy.retry = std::make_unique<Retry>(read_retry(retry));
  if (const auto timeout = object["timeout_ms"]) policy.timeout_ms = timeout.get_integer(0, timestamp_max);
  if (const auto threshold = object["threshold"]) policy.threshold = threshold.get_integer();
  policy.on_abort = read_on_abort(object["on_abort"]);
  policy.kind = read_kind(object["kind"]);
  policy.interruption = read_interruption(object["interruption"]);
  return policy;
}

void write_stored_service(JsonWriter& out, const Entity& service) {
  write_stored_members(out.begin_object(), service);
  out.end_object();
}

void write_service(JsonWriter& out, const ServiceStatus& service, std::int64_t threshold) {
  Entity unstored;
  unstored.domain = service.domain;
  unstored.name = service.name;
  unstored.service = std::make_unique<schema::ServiceT>();
  const Entity& entity = service.stored ? *service.stored : unstored;
  write_stored_members(out.begin_object(), entity);
  out.key("shards").begin_array();
  for (ShardId index = 0; index < entity.service->partitions; ++index)
    out.number(service.placement->get_partition_shard(index));
  out.end_array().key("stored").boolean(service.stored != nullptr);
  out.key("configured").boolean(service.configured != nullptr);
  out.key("has_command").boolean(service.configured && !service.configured->command.empty());
  write_effective_policy(out.key("effective"), service, threshold);
  out.key("counts").begin_object();
  for (const Status status : schema::EnumValuesStatus())
    out.key(get_status_name(status)).number(service.counts[status]);
  out.end_object().key("workers").begin_array();
  for (const std::string& worker : service.workers) out.string(worker);
  out.end_array().end_object();
}

}  // namespace waybill::api
