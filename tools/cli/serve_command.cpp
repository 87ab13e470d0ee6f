// waybill serve
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include "events/support/json/names.hpp"
#include "events/support/secret_file.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/configuration_reload.hpp"
#include "tools/cli/journal_options.hpp"
#include "tools/cli/logging.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/stop_signals.hpp"
#include "tools/cli/temporary_directory.hpp"
#include "tools/server/api/entities/change_json.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/router.hpp"
#include "tools/server/cluster/node_url.hpp"
#include "tools/server/config/configuration.hpp"
#include "tools/server/engine/engine.hpp"
#include "tools/server/http/server.hpp"

namespace waybill::cli {
namespace {

constexpr std::size_t secret_size_min = 32;

/// Strips whitespace, such as the line break of a value that was read from a file.
std::string read_secret_variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(absl::StripAsciiWhitespace(value ? value : ""));
}

/// Command-line options override the configuration file.
Configuration configure_server(const Arguments& arguments, bool has_token) {
  Configuration settings = configure_journal(arguments);
  EngineSettings& engine = settings.engine;
  settings.api.http.listen = arguments.get_string("--listen", settings.api.http.listen);
  engine.advertise = arguments.get_string("--advertise", engine.advertise);
  engine.node.name = arguments.get_string("--node", engine.node.name);
  if (arguments.has("--node")) check_name(engine.node.name, "--node");
  for (const std::string& network : arguments.get_all("--allow-network"))
    engine.allowed_networks.push_back(network);

  engine.secret = read_secret_variable("WAYBILL_SECRET");
  engine.previous_secret = read_secret_variable("WAYBILL_SECRET_PREVIOUS");
  if (!engine.secret.empty() && engine.secret.size() < secret_size_min) {
    throw UsageError("WAYBILL_SECRET must have 32 characters or more; `openssl rand -hex 32` makes one");
  }
  if (const std::string secret = read_secret_variable("WAYBILL_OIDC_CLIENT_SECRET");
      settings.api.oidc && !secret.empty())
    settings.api.oidc->client_secret = secret;
  engine.node.is_read_only = arguments.has("--read-only");
  if (!engine.kafka) return settings;
  if (engine.node.is_read_only) {
    throw UsageError(
        "--read-only reads a data directory, not Kafka; omit --kafka and the configuration's brokers, and "
        "pass a backup or a stopped node's directory with --data");
  }
  if (!has_token || engine.secret.empty()) {
    throw UsageError(
        "with Kafka, set WAYBILL_TOKEN and WAYBILL_SECRET, each the same on every node; "
        "`openssl rand -hex 32` makes one");
  }
  if (!engine.advertise.empty()) engine.advertise = cluster::parse_node_url(engine.advertise);
  return settings;
}

/// Raises RLIMIT_NOFILE to the hard limit, and reserves a quarter of it for deliveries and commands.
void apply_open_file_limit(api::Settings& api) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::size_t connection_count_max = files.rlim_max / 4 * 3;
  if (api.http.connections_max <= connection_count_max) return;
  spdlog::warn("serving {} connections at most, as the process may open only {} files (ulimit -Hn)",
               connection_count_max, files.rlim_max);
  api.http.connections_max = connection_count_max;
  api.waiting_claims_max = std::min(api.waiting_claims_max, connection_count_max / 2);
}

void print_ready_message(const Engine& engine, const std::string& url, bool is_token_in_file) {
  const EngineSettings& settings = engine.settings();
  spdlog::info("node {} is ready at {}", settings.node.name, url);
  print_line("waybill is ready at " + url);
  print_line(
      settings.kafka
          ? fmt::format("  journal  {}.journal at {}", settings.kafka->topic_prefix, settings.kafka->brokers)
          : "  journal  " + settings.data.string() + (settings.node.is_read_only ? " (read-only)" : ""));
  print_line("  token    " +
             (is_token_in_file ? settings.get_generated_file_path("token").string() : "WAYBILL_TOKEN"));
  print_line("Open that address for the dashboard, or see `waybill submit --help`. Ctrl-C stops the server.");
  std::cout.flush();
}

int serve(const Arguments& arguments) {
  set_up_logging();
  std::optional<TemporaryDirectory> scratch_directory;
  if (arguments.has("--read-only")) scratch_directory.emplace();
  defer_hangup_signals();
  const std::string environment_token = read_secret_variable("WAYBILL_TOKEN");
  Configuration settings = configure_server(arguments, !environment_token.empty());
  const StartupSettings startup_settings = read_startup_settings(arguments.get_string("--config"));
  if (scratch_directory) settings.engine.scratch_directory = scratch_directory->path();
  apply_open_file_limit(settings.api);
  // Makes a write to a closed pipe, or beyond RLIMIT_FSIZE, return an error instead of ending the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, [](int) {});

  http::Server server(settings.api.http, api::respond_while_starting);
  if (settings.engine.advertise.empty()) settings.engine.advertise = server.get_reachable_url();
  settings.engine.format_change = api::format_change;
  Engine engine(std::move(settings.engine));
  api::Router router(engine.get_shard_access(), api::make_routes(engine, settings.api, server),
                     environment_token.empty()
                         ? load_or_create_secret(engine.settings().get_generated_file_path("token"))
                         : environment_token);

  // The connections must close before the engine's loops are destroyed, even after an exception.
  const std::unique_ptr<http::Server, void (*)(http::Server*)> closer(&server,
                                                                      [](auto* open) { open->stop(); });
  server.serve(engine.list_io_contexts(),
               [&](http::ExchangePtr exchange) { router.handle(std::move(exchange)); });
  if (scratch_directory) scratch_directory->release_stop_signals();
  const StopSignals signals([&] {
    spdlog::info("stopping: running attempts have {} to end; a second signal stops at once",
                 format_duration(engine.settings().node.drain_grace_ms));
    engine.stop();
  });
  const HangupHandler hangup_handler(
      [&] { reload_configuration(arguments.get_string("--config"), startup_settings, engine, server); });
  engine.run([&] {
    router.open();
    print_ready_message(engine, server.url(), environment_token.empty());
  });
  spdlog::info("stopped");
  return 0;
}

const Registration serve_command(Section::server, [](Command& program) {
  program.add_subcommand("serve", "Run the server")
      .add_option("--data", "DIR", "The directory for the journal and views (default: waybill-data)")
      .add_option("--listen", "HOST:PORT", "The address to listen on (default: 127.0.0.1:7420)")
      .add_option("--config", "FILE", "A TOML file with services, TLS and other settings")
      .add_option("--node", "NAME", "This node's name (default: the host's)")
      .add_option("--kafka", "BROKERS", "Store the journal in Kafka, as one node of a cluster")
      .add_option("--topic-prefix", "PREFIX", "The prefix of the topic names (default: waybill)")
      .add_option("--advertise", "URL",
                  "The URL at which other nodes reach this one (default: from --listen)")
      .add_option("--allow-network", "CIDR", "A private range that partners may be in", Cardinality::any)
      .add_flag("--read-only", "Browse a backup: change nothing, run nothing and send nothing")
      .add_example("waybill serve --config waybill.toml --allow-network 10.0.0.0/8")
      .add_example("waybill serve --kafka broker:9092 --listen 0.0.0.0:7420 --advertise http://node-a:7420")
      .set_action(serve);
});

}  // namespace
}  // namespace waybill::cli
