// Prints what identifies a bundle, for export and verify.
#pragma once

#include "events/support/json/writer.hpp"
#include "tools/cli/output.hpp"
#include "tools/server/export/bundle.hpp"

namespace waybill::cli {

/// `heading` is omitted with --json.
inline void print_bundle_summary(const Arguments& arguments, const bundle::BundleSummary& summary,
                                 std::string_view heading) {
  if (arguments.is_json_output()) {
    std::string text;
    JsonWriter json(text);
    json.begin_object().key("tasks").number(summary.task_count).key("head").string(summary.head.to_string());
    json.key("checksum").string(summary.checksum).end_object();
    return print_line(text);
  }
  print_line(heading);
  print_line("Head: " + summary.head.to_string());
  print_line("Checksum: " + summary.checksum);
}

}  // namespace waybill::cli
