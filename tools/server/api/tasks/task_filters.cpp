#include "tools/server/api/tasks/task_filters.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "events/support/case_folding.hpp"
#include "events/support/json/names.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/text.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view attribute_prefix = "attribute.";
constexpr auto filter_fields = std::to_array<std::string_view>(
    {"id",       "status",          "run_state",       "service",        "partner",      "queue",
     "schedule", "document",        "parent",          "node",           "long_running", "was_aborted",
     "inbound",  "acknowledgement", "created_after",   "created_before", "ended_after",  "ended_before",
     "message",  "failure_group",   "idempotency_key", attribute_prefix});
constexpr std::string_view erasable_filter_fields[] = {"document", "idempotency_key", "message",
                                                       "failure_group"};
constexpr std::size_t failure_group_digits = 16;

/// One field of a filter, as text.
struct FilterField {
  std::string_view name, text;
  /// `filter.` in a JSON body.
  std::string_view path_prefix = {};

  std::string get_path() const { return std::string(path_prefix).append(name); }

  [[noreturn]] void throw_invalid_value(std::string_view expected) const {
    throw make_invalid_field(get_path(), fmt::format("must be {}, not \"{}\"", expected, make_excerpt(text)));
  }

  template <class Value>
  Value require_parsed(std::optional<Value> value, std::string_view expected) const {
    if (!value) throw_invalid_value(expected);
    return *value;
  }

  std::string get_nonempty_text() const {
    if (text.empty()) throw_invalid_value("a name");
    return std::string(text);
  }

  bool get_boolean() const { return parse_boolean(text, get_path()); }

  Timestamp get_time() const {
    if (const auto time = parse_time(text)) return *time;
    throw make_invalid_field(get_path(), describe_invalid_time(text));
  }

  std::string get_search_text() const {
    if (text.empty() || text.size() > limits::message_bytes_max)
      throw_invalid_value(fmt::format("1 to {} bytes long", limits::message_bytes_max));
    return fold_case(text);
  }

  FailureGroupId get_failure_group() const {
    FailureGroupId id = 0;
    if (text.size() != failure_group_digits ||
        std::from_chars(text.begin(), text.end(), id, 16).ptr != text.end())
      throw_invalid_value(
          fmt::format("the id of a failure group, which is {} hexadecimal digits", failure_group_digits));
    return id;
  }

  /// Parses `text` as a comma-separated list.
  template <class Choices, class Name, class Value>
  void add_choices(const Choices& choices, Name get_name, std::vector<Value>& chosen) const {
    std::vector<std::string_view> names;
    for (const Value choice : choices) names.emplace_back(get_name(choice));
    for (std::size_t begin = 0; begin <= text.size();) {
      const std::string_view item = text.substr(begin, text.find(',', begin) - begin);
      const Value value = choices[require_choice(item, names, get_path())];
      if (!std::ranges::contains(chosen, value)) chosen.push_back(value);
      begin += item.size() + 1;
    }
  }
};

bool is_attribute_field(std::string_view name) {
  return name.starts_with(attribute_prefix) && name != attribute_prefix;
}

/// Ignores a field that is not a filter field.
void apply_filter_field(TaskFilter& filter, const FilterField& field) {
  const std::string_view name = field.name;
  if (name == "status") field.add_choices(schema::EnumValuesStatus(), get_status_name, filter.statuses);
  if (name == "run_state") {
    field.add_choices(schema::EnumValuesRunState(), schema::EnumNameRunState, filter.run_states);
  }
  if (name == "acknowledgement") {
    field.add_choices(std::span(schema::EnumValuesAcknowledgementStatus()).subspan(1),
                      schema::EnumNameAcknowledgementStatus, filter.acknowledgements);
  }
  if (name == "domain") filter.domains = std::vector{field.get_nonempty_text()};
  if (name == "service") filter.service = field.get_nonempty_text();
  if (name == "partner") filter.partner = field.get_nonempty_text();
  if (name == "queue") filter.queue = field.get_nonempty_text();
  if (name == "schedule") filter.schedule = field.get_nonempty_text();
  if (name == "document") filter.document = field.get_nonempty_text();
  if (name == "idempotency_key") filter.idempotency_key = field.get_nonempty_text();
  if (name == "node") filter.node = field.get_nonempty_text();
  if (name == "id") filter.task = field.require_parsed(parse_id(field.text), "a task's id");
  if (name == "parent") filter.parent = field.require_parsed(parse_id(field.text), "a task's id");
  if (name == "long_running") filter.long_running = field.get_boolean();
  if (name == "was_aborted") filter.was_aborted = field.get_boolean();
  if (name == "inbound") filter.is_inbound = field.get_boolean();
  if (name == "created_after") filter.created_after = field.get_time();
  if (name == "created_before") filter.created_before = field.get_time();
  if (name == "ended_after") filter.ended_after = field.get_time();
  if (name == "ended_before") filter.ended_before = field.get_time();
  if (name == "message") filter.message = field.get_search_text();
  if (name == "failure_group") filter.failure_group = field.get_failure_group();
  if (is_attribute_field(name))
    filter.attributes.emplace_back(name.substr(attribute_prefix.size()), field.text);
}

}  // namespace

std::vector<std::string_view> get_filter_parameters(std::initializer_list<std::string_view> others) {
  std::vector<std::string_view> names(others);
  for (const std::string_view name : filter_fields) names.push_back(name);
  return names;
}

bool is_boolean_filter_field(std::string_view name) {
  return name == "long_running" || name == "was_aborted" || name == "inbound";
}

std::string format_failure_group(FailureGroupId id) {
  return fmt::format("{:0{}x}", id, failure_group_digits);
}

TaskFilter parse_filter(const Parameters& fields) {
  TaskFilter filter;
  for (const auto& [name, text] : fields) apply_filter_field(filter, {name, text});
  return filter;
}

TaskFilter parse_query_filter(const Call& call) {
  TaskFilter filter = parse_filter(call.parameters());
  filter.domains = call.domains();
  return filter;
}

TaskFilter read_filter(json::Value filter) {
  const auto fields = filter.get_members(filter_fields.size() + limits::attributes_max);
  if (fields.size() == 0)
    filter.throw_invalid_value(R"(must not be empty; select tasks, as in {"service":"report"})");
  const auto known = get_filter_parameters({"domain"});
  const std::string path_prefix = filter.get_path() + ".";
  TaskFilter result;
  for (const json::Value field : fields) {
    const std::string_view name = field.key();
    if (name == attribute_prefix || (!is_attribute_field(name) && !std::ranges::contains(known, name))) {
      field.throw_invalid_value("is not a field of a filter; " + format_suggestion(name, known));
    }
    if (is_boolean_filter_field(name)) {
      apply_filter_field(result, {name, field.get_boolean() ? "true" : "false"});
    } else if ((name == "status" || name == "run_state" || name == "acknowledgement") &&
               field.has_type(json::Type::array)) {
      const auto choices = field.get_items(limits::attributes_max);
      if (choices.size() == 0) field.throw_invalid_value("must not be empty");
      for (const json::Value choice : choices)
        apply_filter_field(result, {name, choice.get_string(), path_prefix});
    } else {
      apply_filter_field(
          result,
          {name, field.get_string(name == "message" ? limits::message_bytes_max : limits::key_bytes_max),
           path_prefix});
    }
  }
  return result;
}

std::string format_filter_for_audit(json::Value filter) {
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const json::Value field : filter.get_members(filter_fields.size() + limits::attributes_max)) {
    json.key(to_valid_utf8(field.key(), limits::name_bytes_max));
    if (is_attribute_field(field.key()) || std::ranges::contains(erasable_filter_fields, field.key())) {
      json.string("[hidden]");
    } else if (field.has_type(json::Type::array)) {
      json.begin_array();
      for (const json::Value item : field.get_items(limits::attributes_max))
        json.string(make_excerpt(item.get_string()));
      json.end_array();
    } else if (field.has_type(json::Type::string)) {
      json.string(to_valid_utf8(field.get_string(), limits::name_bytes_max));
    } else {
      json.boolean(field.get_boolean());
    }
  }
  json.end_object();
  return text;
}

}  // namespace waybill::api
