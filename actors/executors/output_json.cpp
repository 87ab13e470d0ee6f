#include "actors/executors/output_json.hpp"

#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"

namespace waybill {
namespace {

std::string_view trim_json_whitespace(std::string_view text) {
  constexpr std::string_view whitespace = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(whitespace) + 1);
  return text.substr(text.empty() ? 0 : text.find_first_not_of(whitespace));
}

/// Rules out plain text without the cost of an exception, and a byte-order mark, which the parser would skip.
bool has_json_delimiters(std::string_view text) {
  if (text.starts_with('{')) return text.ends_with('}');
  if (text.starts_with('[')) return text.ends_with(']');
  if (text.starts_with('"')) return text.ends_with('"');
  return text == "true" || text == "false" || text == "null" ||
         (!text.empty() && text.find_first_not_of("0123456789+-.eE") == text.npos);
}

}  // namespace

bool is_json_value(std::string_view text) {
  // A worker sends it inside {"reports":[{…}]}.
  constexpr std::size_t envelope_depth = 3;
  // The display name is the root's key, so this validates the text without indexing it.
  static constexpr std::string_view root_name[] = {"output"};
  if (!has_json_delimiters(trim_json_whitespace(text))) return false;
  try {
    const json::Document document(text, root_name[0], root_name,
                                  {.depth_max = limits::json_depth_max - envelope_depth});
    return true;
  } catch (const RequestError&) {
    return false;
  }
}

std::string to_json_value(std::string_view text) {
  if (is_json_value(text)) return std::string(trim_json_whitespace(text));
  std::string json;
  JsonWriter(json).string(text);
  return json;
}

}  // namespace waybill
