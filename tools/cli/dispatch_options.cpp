#include "tools/cli/dispatch_options.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "tools/cli/output.hpp"

namespace waybill::cli {

void write_rate_option(JsonWriter& json, const std::string& rate) {
  const std::size_t slash = rate.find('/');
  const std::string period = slash == std::string::npos ? "" : rate.substr(slash + 1);
  const auto per_ms = parse_duration(absl::ascii_isdigit(period[0]) ? period : "1" + period);
  std::int64_t limit = 0;
  if (period.empty() || !per_ms || !absl::SimpleAtoi(rate.substr(0, slash), &limit)) {
    throw UsageError("--rate takes a number and a period, such as 10/s or 500/15m");
  }
  json.key("rate").begin_object().key("limit").number(limit).key("per_ms").number(*per_ms).end_object();
}

std::string format_rate(const json::SharedValue& rate) {
  return rate.is_null() ? "" : rate["limit"].get_text() + "/" + format_duration(rate["per_ms"].get_integer());
}

std::string merge_setting(const json::SharedValue& before, const json::SharedValue& update) {
  if (!update.is_object()) return std::string(update.get_raw_json());
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const auto& [name, value] : update.get_members()) json.key(name).raw(value.get_raw_json());
  for (const auto& [name, value] : before.get_members()) {
    if (!update.has_member(name)) json.key(name).raw(value.get_raw_json());
  }
  json.end_object();
  return text;
}

Command& declare_hold_options(Command& command) {
  return command.add_option("--reason", "TEXT", "The reason for the hold")
      .add_option("--for", "DURATION", "Release it after this duration")
      .add_option("--until", "TIME", "Release it at this RFC 3339 time");
}

std::string make_hold_body(const Arguments& arguments) {
  if (arguments.has("--for") && arguments.has("--until")) throw UsageError("give either --for or --until");
  std::string body;
  JsonWriter json(body);
  json.begin_object().member_if_set("reason", arguments.get_string("--reason"));
  if (const auto duration = arguments.get_duration("--for"))
    json.key("until").time(add_saturating(system_clock().now(), *duration));
  json.member_if_set("until", arguments.get_string("--until")).end_object();
  return body;
}

}  // namespace waybill::cli
