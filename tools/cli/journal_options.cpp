#include "tools/cli/journal_options.hpp"

namespace waybill::cli {

Command& declare_data_directory_options(Command& command) {
  return command.add_option("--data", "DIR", "The server's data directory (default: waybill-data)")
      .add_option("--config", "FILE", "The server's TOML file")
      .add_flag("--json", "Print JSON");
}

Command& declare_journal_options(Command& command) {
  return declare_data_directory_options(command)
      .add_option("--kafka", "BROKERS", "The journal in Kafka")
      .add_option("--topic-prefix", "PREFIX", "The prefix of the topic names (default: waybill)");
}

Command& declare_history_options(Command& command) {
  return declare_journal_options(command).add_option("--archive-directory", "DIR", "The server's archive");
}

Configuration configure_journal(const Arguments& arguments) {
  Configuration settings =
      arguments.has("--config") ? read_configuration(arguments.get_string("--config")) : Configuration{};
  settings.engine.data = arguments.get_string("--data", settings.engine.data);
  settings.engine.archive_directory =
      arguments.get_string("--archive-directory", settings.engine.archive_directory);
  settings.kafka.brokers = arguments.get_string("--kafka", settings.kafka.brokers);
  settings.kafka.topic_prefix = arguments.get_string("--topic-prefix", settings.kafka.topic_prefix);
  if (!settings.kafka.brokers.empty()) {
    settings.engine.kafka = settings.kafka;
  } else if (arguments.has("--kafka")) {
    throw UsageError("--kafka needs a broker's HOST:PORT");
  }
  return settings;
}

}  // namespace waybill::cli
