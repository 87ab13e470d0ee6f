// waybill nodes, waybill secrets
#include <fmt/format.h>

#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

int print_nodes(const Arguments& arguments, client::ApiClient& server) {
  print_list(arguments, "nodes", server.get("/v1/nodes")["nodes"].get_items(),
             {"name", "address", "shards", "standby_shards", "catching_up_shards", "lag"});
  return 0;
}

int print_secrets(const Arguments& arguments, client::ApiClient& server) {
  const json::SharedValue reply = server.get("/v1/secrets");
  if (arguments.is_json_output()) {
    print_json_text(reply.get_raw_json());
    return 0;
  }
  print_list(arguments, "secrets", reply["secrets"].get_items(),
             {"role", "fingerprint", "nodes", "partners", "needed"});
  if (const auto count = reply["undecryptable_partners"].get_integer()) {
    print_line(
        fmt::format("Partners with credentials under another secret: {}. Restart with that secret in "
                    "WAYBILL_SECRET_PREVIOUS, or set their credentials again.",
                    count));
  }
  return 0;
}

const Registration node_commands(Section::maintenance, [](Command& program) {
  program
      .add_subcommand("nodes",
                      "List the live nodes, the shards that they own and keep, and their lag in commits")
      .add_example("waybill nodes")
      .set_client_action(print_nodes);
  program.add_subcommand("secrets", "Show whether the previous WAYBILL_SECRET is still needed")
      .add_example("waybill secrets")
      .set_client_action(print_secrets);
});

}  // namespace
}  // namespace waybill::cli
