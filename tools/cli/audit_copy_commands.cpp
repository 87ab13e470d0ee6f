// waybill backup and migrate, which copy an embedded journal.
#include <fmt/format.h>

#include "events/journal/kafka/kafka_transfer.hpp"
#include "events/journal/sqlite/directory_lock.hpp"
#include "events/journal/sqlite/journal_file.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/audited_journal.hpp"
#include "tools/cli/journal_options.hpp"
#include "tools/cli/logging.hpp"
#include "tools/server/audit/backup.hpp"

namespace waybill::cli {
namespace {

int print_copy_destination(std::string_view key, std::string_view destination) {
  std::string text;
  JsonWriter(text).begin_object().key(key).string(destination).end_object();
  print_line(text);
  return 0;
}

int back_up_journal(const Arguments& arguments) {
  const std::filesystem::path copy = arguments.get_string("DIRECTORY");
  ProgressBar bar;
  audit::create_backup(configure_journal(arguments).engine.data, copy,
                       make_progress_callback(bar, "checking the copy"));
  bar.clear();
  if (arguments.is_json_output()) return print_copy_destination("data", copy.string());
  print_line(fmt::format("Copied and checked. To restore it: waybill serve --data {}", copy.string()));
  return 0;
}

int migrate_journal(const Arguments& arguments) {
  const EngineSettings settings = configure_journal(arguments).engine;
  const std::string data = settings.data.string();
  if (!settings.kafka) throw UsageError("--kafka is required: it names the brokers to migrate to");
  if (const std::string topic = read_journal_identity(data).topic; !topic.empty()) {
    throw std::runtime_error(fmt::format("{} mirrors the Kafka topic {} already", data, topic));
  }
  const DirectoryLock lock(data);
  set_up_logging();
  ProgressBar bar;
  for (audit::JournalScanner scanner(data, make_progress_callback(bar, "checking")); scanner.next();) {
  }
  copy_to_kafka(data, *settings.kafka, make_progress_callback(bar, "copying"));
  bar.clear();

  if (arguments.is_json_output()) return print_copy_destination("topic_prefix", settings.kafka->topic_prefix);
  print_line(
      "Copied and checked. Start each node on a new directory, with this installation's token and secret:");
  for (const auto& [variable, file] : {std::pair{"WAYBILL_TOKEN", "token"},
                                       {"WAYBILL_SECRET", "secret"},
                                       {"WAYBILL_SECRET_PREVIOUS", "secret.previous"}}) {
    if (exists(settings.data / file))
      print_line(fmt::format("  export {}=$(cat {}/{})", variable, data, file));
  }
  print_line(fmt::format("  waybill serve --kafka {} --topic-prefix {} --data NEW-DIRECTORY",
                         settings.kafka->brokers, settings.kafka->topic_prefix));
  print_line(fmt::format("Do not serve {} again: its unfinished tasks would run twice.", data));
  return 0;
}

const Registration copy_commands(Section::maintenance, [](Command& program) {
  declare_data_directory_options(
      program.add_subcommand("backup", "Copy an embedded installation, also while it runs"))
      .add_argument("DIRECTORY", "A new or empty directory, which becomes a data directory")
      .add_example("waybill backup /backups/waybill-monday")
      .set_action(back_up_journal);
  declare_journal_options(program.add_subcommand("migrate", "Copy a stopped embedded installation to Kafka"))
      .add_example("waybill migrate --data /var/lib/waybill --kafka broker:9092")
      .set_action(migrate_journal);
});

}  // namespace
}  // namespace waybill::cli
