#include "events/task/workflow_json.hpp"

#include "events/task/state.hpp"

namespace waybill {
namespace {

void write_entries_member(JsonWriter& json, const schema::WorkflowPageT& page) {
  json.key("entries").begin_array();
  for (const auto& entry : page.entries) write_entry(json, *entry);
  json.end_array();
}

}  // namespace

void write_entry(JsonWriter& json, const schema::WorkflowEntryT& entry) {
  const auto write_nonzero = [&](std::string_view name, std::int64_t number) {
    if (number) json.key(name).number(number);
  };
  json.begin_object();
  if (entry.seq)
    json.key("seq").number(entry.seq).key("at").number(entry.at).key("type").string(
        EnumNameEntryType(entry.type));
  json.member_if_set("name", entry.name);
  if (entry.type == schema::EntryType::checkpoint)
    json.key("kind")
        .string(EnumNameStepKind(entry.kind))
        .key("status")
        .string(EnumNameStepStatus(entry.status));
  if (entry.type == schema::EntryType::child && is_final(entry.child_status))
    json.key("status").string(get_status_name(entry.child_status));
  write_nonzero("wait", entry.wait);
  write_nonzero("until", entry.until);
  write_nonzero("started_at", entry.started_at);
  write_nonzero("signal", entry.signal);
  if (entry.task) json.key("task").id(entry.task);
  if (!entry.value.empty()) json.key("value").raw(entry.value);
  if (entry.is_value_omitted) json.key("value_omitted").boolean(true);
  json.member_if_set("cause", entry.cause).member_if_set("message", entry.message).end_object();
}

void write_page_members(JsonWriter& json, const schema::WorkflowPageT& page) {
  json.key("cursor").number(page.cursor).key("now").number(page.now);
  if (!page.entries.empty()) write_entries_member(json, page);
  if (page.has_more) json.key("more").boolean(true);
}

void write_claimed_page(JsonWriter& json, const schema::WorkflowPageT& page) {
  json.begin_object().key("run").number(page.run).key("generation").number(page.generation);
  json.key("now").number(page.now).key("after").number(page.after).key("cursor").number(page.cursor);
  write_entries_member(json, page);
  json.end_object();
}

void write_checkpoint_page(JsonWriter& json, const schema::WorkflowPageT& page) {
  json.begin_object();
  for (const auto& [member, type] :
       {std::pair{"checkpoints", schema::EntryType::checkpoint}, {"signals", schema::EntryType::signal}}) {
    json.key(member).begin_array();
    for (const auto& entry : page.entries) {
      if (entry->type == type) write_entry(json, *entry);
    }
    json.end_array();
  }
  page.has_more ? json.key("next").number(page.cursor) : json.key("next").null();
  json.end_object();
}

}  // namespace waybill
