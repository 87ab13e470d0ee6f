// Formats command output. Control characters are removed, so untrusted text is safe to print to a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/support/json/shared_value.hpp"
#include "tools/cli/arguments.hpp"

namespace waybill::cli {

/// Returns valid UTF-8 in which each control character that is not in `allowed_controls` is a space.
std::string sanitize_for_terminal(std::string_view text, std::string_view allowed_controls = "");
/// Such as 250ms, 1.5s, 5m or 2d3h.
std::string format_duration(Millis duration);
/// Without the suffix `_ms`.
std::string format_field_label(std::string_view name);
/// Empty for null, and for an empty array or object.
std::string format_field_value(std::string_view name, const json::SharedValue& value);

void print_line(std::string_view text);
/// Prints to stderr, prefixed with the program's name.
void print_error(std::string_view text);
/// Prints on one line, without reformatting numbers.
void print_json(const json::SharedValue& value);
void print_json_text(std::string_view text);

using Row = std::vector<std::string>;
/// Omits columns that are empty in every row. On a terminal, statuses are coloured.
void print_table(const Row& headings, const std::vector<Row>& rows);

/// Prints `object` as JSON with --json, otherwise one line per non-empty member, with `_ms` members as
/// durations.
void print_object(const Arguments& arguments, const json::SharedValue& object);
/// Prints `{"MEMBER":[…]}` with --json, otherwise a table of `fields`, each a name or a path such as
/// `rate.limit`.
void print_list(const Arguments& arguments, std::string_view member,
                const std::vector<json::SharedValue>& items, const std::vector<std::string>& fields);
/// Confirms the deletion of the entity in the argument NAME.
void print_deleted(const Arguments& arguments, std::string_view entity_type);

/// Draws on stderr if it is a terminal. The destructor erases the bar.
class ProgressBar {
 public:
  ~ProgressBar() { clear(); }
  /// If `total` is 0 (unknown), only `label` is shown.
  void show(std::int64_t done, std::int64_t total, std::string_view label);
  void clear();

 private:
  bool is_drawn_ = false;
};

}  // namespace waybill::cli
