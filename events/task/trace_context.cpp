#include "events/task/trace_context.hpp"

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

namespace waybill {
namespace {

constexpr std::size_t traceparent_bytes = 55;
constexpr std::size_t tracestate_members_max = 32, tracestate_field_bytes_max = 256;
/// The standard's sizes for truncation.
constexpr std::size_t tracestate_bytes_max = 512, tracestate_large_member_bytes = 128;

bool is_lowercase_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool is_valid_trace_id(std::string_view id) {
  return is_lowercase_hex(id) && id.find_first_not_of('0') != id.npos;
}

bool is_valid_tracestate_member(std::string_view member) {
  constexpr std::string_view key_characters = "abcdefghijklmnopqrstuvwxyz0123456789_-*/@";
  const std::size_t separator = member.find('=');
  if (separator == member.npos) return false;
  const std::string_view key = member.substr(0, separator), value = member.substr(separator + 1);
  const auto is_value_character = [](char character) {
    return character >= ' ' && character <= '~' && character != '=';
  };
  return !key.empty() && key.size() <= tracestate_field_bytes_max &&
         key.find_first_not_of(key_characters) == key.npos && key.find_first_of("_-*/@") != 0 &&
         !value.empty() && value.size() <= tracestate_field_bytes_max &&
         std::ranges::all_of(value, is_value_character);
}

/// Empty if `tracestate` is invalid.
std::vector<std::string_view> split_tracestate(std::string_view tracestate) {
  std::vector<std::string_view> members;
  for (const auto part : std::views::split(tracestate, ',')) {
    std::string_view member(part);
    const std::size_t begin = member.find_first_not_of(" \t");
    if (begin == member.npos) continue;
    member = member.substr(begin, member.find_last_not_of(" \t") + 1 - begin);
    if (members.size() == tracestate_members_max || !is_valid_tracestate_member(member)) return {};
    members.push_back(member);
  }
  return members;
}

/// Truncates as the standard recommends: large members first, and then from the end.
std::string normalize_tracestate(std::string_view tracestate) {
  std::vector<std::string_view> members = split_tracestate(tracestate);
  while (true) {
    auto text = members | std::views::join_with(',') | std::ranges::to<std::string>();
    if (text.size() <= tracestate_bytes_max) return text;
    const auto large = std::ranges::find_last_if(
        members, [](std::string_view member) { return member.size() > tracestate_large_member_bytes; });
    members.erase(large.empty() ? members.end() - 1 : large.begin());
  }
}

}  // namespace

bool is_valid_traceparent(std::string_view traceparent) {
  if (traceparent.size() < traceparent_bytes) return false;
  const std::string_view version = traceparent.substr(0, 2);
  if (traceparent.size() > traceparent_bytes && (version == "00" || traceparent[traceparent_bytes] != '-'))
    return false;
  return is_lowercase_hex(version) && version != "ff" && traceparent[2] == '-' &&
         is_valid_trace_id(traceparent.substr(3, 32)) && traceparent[35] == '-' &&
         is_valid_trace_id(traceparent.substr(36, 16)) && traceparent[52] == '-' &&
         is_lowercase_hex(traceparent.substr(53, 2));
}

void set_trace_context(schema::TaskSpecT& spec, std::string_view traceparent, std::string_view tracestate) {
  if (!is_valid_traceparent(traceparent)) return;
  // A higher version is forwarded as version 00, without its unknown fields.
  spec.traceparent.assign("00").append(traceparent.substr(2, traceparent_bytes - 2));
  spec.tracestate = normalize_tracestate(tracestate);
}

}  // namespace waybill
