#include "tools/cli/b2b_rows.hpp"

#include <utility>

#include <fmt/format.h>

namespace waybill::cli {
namespace {

/// Returns the member between `prefix` and `suffix`, or nothing if it is null.
std::string format_optional(std::string_view prefix, const json::SharedValue& member,
                            std::string_view suffix = "") {
  return member.is_null() ? "" : fmt::format("{}{}{}", prefix, member.get_text(), suffix);
}

/// Such as "997 REJECTED for 41 (PO), task 07dcknf9m0022: AK5*R*5".
std::string format_verdict_line(const json::SharedValue& verdict) {
  return verdict["type"].get_text() + ' ' + verdict["status"].get_text() +
         format_optional(" for ", verdict["control_number"]) +
         format_optional(" (", verdict["functional_id"], ")") + format_optional(" at ", verdict["at"]) +
         (verdict["task"].is_null() ? ", unmatched" : ", task " + verdict["task"].get_text()) +
         format_optional(": ", verdict["message"]);
}

std::vector<std::string> format_envelope_lines(const json::SharedValue& envelope) {
  const std::string type = envelope["type"].get_text();
  std::vector<std::string> lines{
      fmt::format("{} {}{}{}: {}", type, envelope["control_number"].get_text(),
                  format_optional(" (", envelope["functional_id"], ")"),
                  type == "group" ? format_optional(" of interchange ", envelope["interchange"]) : "",
                  envelope["status"].get_text())};
  for (const json::SharedValue& verdict : envelope["responses"].get_items())
    lines.push_back("  " + format_verdict_line(verdict));
  return lines;
}

std::vector<std::string> format_certificate_lines(const json::SharedValue& as2, std::string_view owner) {
  std::vector<std::string> lines;
  for (const json::SharedValue& details : as2["certificate_details"].get_items()) {
    if (details["owner"].get_text() != owner) continue;
    lines.push_back(details["subject"].get_text());
    lines.push_back(fmt::format("  valid from {} to {}", details["valid_from"].get_text(),
                                details["expires_at"].get_text()));
    lines.push_back("  SHA-256 " + details["sha256"].get_text());
  }
  return lines;
}

std::vector<std::string> format_member_lines(const json::SharedValue& object, std::string_view name) {
  if (name == "certificate") return format_certificate_lines(object, "local");
  if (name == "partner_certificate") return format_certificate_lines(object, "partner");
  if (name == "certificate_details") return {};
  std::vector<std::string> lines;
  for (const json::SharedValue& item : object[name].get_items()) {
    if (name == "envelopes") {
      lines.append_range(format_envelope_lines(item));
    } else {
      lines.push_back(name == "received" ? format_verdict_line(item) : item.get_text());
    }
  }
  if (lines.empty()) lines.push_back(format_field_value(name, object[name]));
  return lines;
}

}  // namespace

bool is_b2b_field(std::string_view name) {
  return name == "as2" || name == "poll" || name == "poll_error" || name == "acknowledgement";
}

std::vector<Row> format_b2b_rows(const std::string& name, const json::SharedValue& object) {
  std::vector<Row> rows;
  for (const auto& member : object.get_members()) {
    std::string label = name + '.' + format_field_label(member.first);
    for (const std::string& line : format_member_lines(object, member.first)) {
      if (!line.empty()) rows.push_back({std::exchange(label, ""), line});
    }
  }
  return rows;
}

}  // namespace waybill::cli
