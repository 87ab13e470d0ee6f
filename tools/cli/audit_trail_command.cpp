// waybill audit
#include <algorithm>
#include <iostream>

#include <fmt/format.h>

#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

constexpr std::int64_t audit_limit_default = 100;
constexpr std::size_t audit_page_max = 1000;

struct AuditListing {
  std::vector<json::SharedValue> entries;
  /// Empty at the end of the trail.
  std::string next;
};

AuditListing fetch_audit_entries(const Arguments& arguments, client::ApiClient& api) {
  client::Query filter;
  for (const std::string name : {"subject", "name", "by", "since", "until"}) {
    if (!arguments.has("--" + name)) continue;
    const bool is_time = name == "since" || name == "until";
    filter.emplace_back(name, is_time ? format_time(arguments.get_time("--" + name).value())
                                      : arguments.get_string("--" + name));
  }
  const std::size_t limit =
      arguments.has("--all") ? SIZE_MAX : arguments.get_integer("--limit", 1).value_or(audit_limit_default);
  AuditListing listing{.next = arguments.get_string("--cursor")};
  do {
    client::Query query = filter;
    query.emplace_back("limit", std::to_string(std::min(limit - listing.entries.size(), audit_page_max)));
    if (!listing.next.empty()) query.emplace_back("cursor", listing.next);
    const json::SharedValue page = api.get("/v1/audit", query);
    std::ranges::move(page["changes"].get_items(), std::back_inserter(listing.entries));
    listing.next = page["next"].get_text();
  } while (!listing.next.empty() && listing.entries.size() < limit);
  return listing;
}

/// Every entry's first line already has these.
bool is_identity_field(std::string_view name) {
  return name == "name" || name == "domain" || name == "created_at" || name == "updated_at";
}

/// The names of the members of `after`, and then those that only `before` has.
std::vector<std::string> list_member_names(const json::SharedValue& before, const json::SharedValue& after) {
  std::vector<std::string> names;
  for (const json::SharedValue& object : {after, before}) {
    for (const auto& [name, value] : object.get_members()) {
      if (!std::ranges::contains(names, name)) names.push_back(name);
    }
  }
  return names;
}

/// Prints one line for each field that differs. Objects are compared by member, except for an input.
void print_field_changes(const std::string& path, const json::SharedValue& before,
                         const json::SharedValue& after) {
  if (before.get_raw_json() == after.get_raw_json()) return;
  if (!before.is_object() || !after.is_object() || path.ends_with(".input"))
    return print_line(fmt::format("  {}: {} -> {}", path, before.get_raw_json(), after.get_raw_json()));
  for (const std::string& name : list_member_names(before, after)) {
    if (path.empty() && is_identity_field(name)) continue;
    print_field_changes(path.empty() ? name : path + "." + name, before[name], after[name]);
  }
}

/// Prints the fields that a created or removed entity has set.
void print_set_fields(const json::SharedValue& entity) {
  for (const auto& [name, value] : entity.get_members()) {
    const std::string_view text = value.get_raw_json();
    if (is_identity_field(name) || text == "null" || text == "false" || text == "[]") continue;
    print_line(fmt::format("  {}: {}", name, text));
  }
}

void print_audit_entry(const json::SharedValue& entry) {
  const json::SharedValue before = entry["before"], after = entry["after"];
  const bool is_operation = !entry["filter"].is_null();
  std::string heading =
      fmt::format("{}  {}  {} {}", entry["at"].get_text(), entry["by"].get_text(), entry["verb"].get_text(),
                  is_operation ? "tasks" : entry["subject"].get_text() + " " + entry["name"].get_text());
  if (!entry["domain"].is_null()) heading += " in " + entry["domain"].get_text();
  if (before.is_null() && !after.is_null()) heading += " (new)";
  if (!entry["reason"].is_null()) heading += ": " + entry["reason"].get_text();
  print_line(heading);

  if (is_operation) {
    print_line(fmt::format("  filter: {}", entry["filter"].get_raw_json()));
    print_line(fmt::format("  {} matched, {} changed", entry["matched"].get_integer(),
                           entry["changed"].get_integer()));
  } else if (before.is_null() || after.is_null()) {
    print_set_fields(before.is_null() ? after : before);
  } else {
    print_field_changes("", before, after);
  }
  for (const json::SharedValue& name : entry["replaced_credentials"].get_items())
    print_line(fmt::format("  {}: replaced", name.get_text()));
}

int print_audit_trail(const Arguments& arguments, client::ApiClient& api) {
  if (arguments.has("--all") && arguments.has("--limit")) throw UsageError("give either --all or --limit");
  const AuditListing listing = fetch_audit_entries(arguments, api);
  if (arguments.is_json_output()) {
    std::string text;
    JsonWriter out(text);
    out.begin_object().key("changes").begin_array();
    for (const json::SharedValue& entry : listing.entries) out.raw(entry.get_raw_json());
    out.end_array().key("next").string_or_null(listing.next).end_object();
    print_json_text(text);
    return 0;
  }
  for (const json::SharedValue& entry : listing.entries) print_audit_entry(entry);
  if (listing.entries.empty()) std::cerr << "No changes.\n";
  if (!listing.next.empty())
    std::cerr << "For older changes, repeat the command with --cursor " << sanitize_for_terminal(listing.next)
              << '\n';
  return 0;
}

const Registration audit_trail_command(Section::access, [](Command& program) {
  program.add_subcommand("audit", "List who changed what, newest first")
      .add_option(
          "--subject", "TYPE",
          "partner, queue, schedule, user, domain, or operation for cleanups, erasures and bulk actions")
      .add_option("--name", "NAME", "The name of the changed entity")
      .add_option("--by", "USER", "Who made the change")
      .add_option("--since", "TIME", "At or after this RFC 3339 time, or an age such as 2h")
      .add_option("--until", "TIME", "Before this RFC 3339 time, or an age such as 2h")
      .add_option("--limit", "N", fmt::format("At most this many changes (default: {})", audit_limit_default))
      .add_flag("--all", "Every matching change")
      .add_option("--cursor", "CURSOR", "Continue after an earlier listing")
      .add_example("waybill audit --subject partner --name acme")
      .add_example("waybill audit --by ann --since 7d --all --json")
      .set_client_action(print_audit_trail);
});

}  // namespace
}  // namespace waybill::cli
