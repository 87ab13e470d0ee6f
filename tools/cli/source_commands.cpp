// waybill source …
#include <fmt/format.h>

#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

int list_sources(const Arguments& arguments, client::ApiClient& api) {
  print_list(arguments, "sources", api.get("/v1/sources")["sources"].get_items(),
             {"name", "domain", "topic", "service", "partner", "message_type", "state", "lag", "pause_reason",
              "last_error_at", "last_error"});
  return 0;
}

int skip_lost_offsets(const Arguments& arguments, client::ApiClient& api) {
  const json::SharedValue result =
      api.post(fmt::format("/v1/sources/{}/skip", client::escape_path_segment(arguments.get_string("NAME"))));
  if (arguments.is_json_output()) return print_json(result), 0;
  for (const json::SharedValue& partition : result["skipped"].get_items()) {
    print_line(fmt::format("Partition {} continues at offset {} instead of {}.",
                           partition["partition"].get_integer(), partition["to"].get_integer(),
                           partition["from"].get_integer()));
  }
  return 0;
}

const Registration source_commands(Section::tasks, [](Command& program) {
  Command& source = program.add_subcommand("source", "Monitor the Kafka topics that make tasks");
  source.add_subcommand("list", "List the sources, with their state and lag")
      .add_example("waybill source list")
      .set_client_action(list_sources);
  source.add_subcommand("skip", "Continue at the first offset of each partition whose offset is lost")
      .add_argument("NAME", "The source")
      .add_example("waybill source skip orders")
      .set_client_action(skip_lost_offsets);
});

}  // namespace
}  // namespace waybill::cli
