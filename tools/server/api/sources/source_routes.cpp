// The routes under /v1/sources. A source's status comes from the node that owns its home shard.
#include <algorithm>
#include <map>

#include <spdlog/spdlog.h>

#include "actors/node/node.hpp"
#include "events/source/offsets.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/engine/sources/source_consumers.hpp"
#include "tools/server/engine/sources/source_monitor.hpp"

namespace waybill::api {
namespace {

void write_optional_number(JsonWriter& out, std::optional<std::int64_t> number) {
  number ? out.number(*number) : out.null();
}

void write_source(JsonWriter& out, const SourceSettings& source, const schema::SourceStatusT& status) {
  const RecordMapping& mapping = source.mapping;
  out.begin_object().key("name").string(source.name).key("domain").string(source.domain);
  out.key("topic").string(mapping.topic).key("service").string_or_null(mapping.task.service);
  out.key("partner").string_or_null(mapping.task.partner);
  out.key("message_type")
      .string_or_null(mapping.task.message_type)
      .key("ordered")
      .boolean(mapping.is_ordered);
  out.key("state").string(EnumNameSourceState(status.state)).key("node").string_or_null(status.node);
  out.key("pause_reason").string_or_null(status.pause_reason);
  out.key("last_error").string_or_null(status.last_error);
  out.key("last_error_at").time_or_null(status.last_error_at).key("partitions").begin_array();
  std::optional<std::int64_t> total_lag;
  for (std::int64_t index = 0; const auto& partition : status.partitions) {
    const std::optional<std::int64_t> lag = get_partition_lag(*partition);
    if (lag) total_lag = total_lag.value_or(0) + *lag;
    out.begin_object().key("partition").number(index++).key("offset").number(partition->offset);
    write_optional_number(out.key("start_offset"), partition->start_offset);
    write_optional_number(out.key("end_offset"), partition->end_offset);
    write_optional_number(out.key("lag"), lag);
    out.key("lost").boolean(partition->is_lost).end_object();
  }
  write_optional_number(out.end_array().key("lag"), total_lag);
  out.end_object();
}

void request_source_status(const CallPtr& call, const SourceSettings& source,
                           std::function<void(const schema::SourceStatusT&)> on_status) {
  if (call->shards().node.settings().is_read_only) return on_status({});
  call->send_request(
      make_request(source.domain, call->caller().name, schema::DescribeSourceT{.source = source.name}),
      [on_status = std::move(on_status)](Reply& reply) { on_status(*reply.source); });
}

void list_sources(const SourceConsumers& consumers, const CallPtr& call) {
  std::vector<const SourceSettings*> sources;
  for (const SourceSettings& source : consumers.settings()) {
    if (!call->domains() || std::ranges::contains(*call->domains(), source.domain))
      sources.push_back(&source);
  }
  if (sources.empty()) return call->respond(200, R"({"sources":[],"next":null})");

  // The replies arrive on the call's loop, so they need no lock.
  const auto items = std::make_shared<std::map<std::size_t, std::string>>();
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const SourceSettings& source = *sources[index];
    request_source_status(call, source, [=, &source, count = sources.size()](const auto& status) {
      JsonWriter item((*items)[index]);
      write_source(item, source, status);
      if (items->size() < count) return;
      call->respond_json(200, [&](JsonWriter& out) {
        out.begin_object().key("sources").begin_array();
        for (const auto& entry : *items) out.raw(entry.second);
        out.end_array().key("next").null().end_object();
      });
    });
  }
}

/// The shard rejects the entries if an offset has moved since `status`.
void skip_lost_offsets(const CallPtr& call, const SourceSettings& source,
                       const schema::SourceStatusT& status) {
  schema::IngestT ingest = source.make_ingest();
  std::string skipped;
  JsonWriter out(skipped);
  out.begin_array();
  for (std::size_t index = 0; index < status.partitions.size(); ++index) {
    const schema::PartitionStatusT& partition = *status.partitions[index];
    if (!partition.is_lost) continue;
    schema::SourceEntryT& entry = *ingest.entries.emplace_back(std::make_unique<schema::SourceEntryT>());
    entry.expected_offset = partition.offset;
    entry.next = make_initial_offset(index, partition.start_offset.value());
    out.begin_object().key("partition").number(entry.next.partition());
    out.key("from").number(entry.expected_offset).key("to").number(entry.next.offset()).end_object();
  }
  out.end_array();
  if (status.state != schema::SourceState::offset_lost || ingest.entries.empty()) {
    throw RequestError(ErrorKind::conflict, "not_lost",
                       fmt::format("source {} has the state {}, and only offset_lost allows a skip",
                                   source.name, EnumNameSourceState(status.state)));
  }
  call->send_request(std::move(ingest), [call, &source, skipped](Reply&) {
    spdlog::warn("source {}: {} has skipped lost offsets: {}", source.name, call->caller().name, skipped);
    call->respond(200, fmt::format(R"({{"skipped":{}}})", skipped));
  });
}

void handle_skip(const SourceConsumers& consumers, const CallPtr& call) {
  call->parse_json_body().root().require_object({});
  const auto found = std::ranges::find(consumers.settings(), call->name(), &SourceSettings::name);
  if (found == consumers.settings().end() || found->domain != call->domain())
    throw make_not_found(fmt::format("there is no source \"{}\"", call->name()));
  request_source_status(call, *found, std::bind_front(skip_lost_offsets, call, std::cref(*found)));
}

}  // namespace

void add_source_routes(Routes& routes, const SourceConsumers& consumers) {
  routes.push_back({"GET", "/v1/sources", Right::read, Scope::domains,
                    std::bind_front(list_sources, std::cref(consumers))});
  routes.push_back({"POST", "/v1/sources/{name}/skip", Right::operate, Scope::domain,
                    std::bind_front(handle_skip, std::cref(consumers))});
}

}  // namespace waybill::api
