#include "tools/cli/audited_journal.hpp"

#include <chrono>

#include <fmt/format.h>

#include "events/journal/kafka/kafka_transfer.hpp"
#include "tools/cli/logging.hpp"
#include "tools/cli/tasks.hpp"
#include "tools/server/api/tasks/task_filters.hpp"
#include "tools/server/archive/commit_restorer.hpp"

namespace waybill::cli {
audit::Progress make_progress_callback(ProgressBar& bar, std::string_view label) {
  using std::chrono::steady_clock;
  return [&bar, label, due = steady_clock::now()](std::uint64_t done, std::uint64_t total) mutable {
    if (steady_clock::now() < due) return;
    due = steady_clock::now() + std::chrono::milliseconds{100};
    bar.show(static_cast<std::int64_t>(done), static_cast<std::int64_t>(total), label);
  };
}

AuditedJournal::AuditedJournal(const EngineSettings& settings)
    : directory(settings.kafka ? temporary_directory.path() : settings.data),
      archive_directory(settings.archive_directory) {
  if (!settings.kafka) return;
  set_up_logging();
  mirror_kafka(*settings.kafka, directory, make_progress_callback(bar, "reading Kafka"));
}

audit::JournalScanner AuditedJournal::open_scanner_with_archive() {
  return {directory, make_progress_callback(bar, "replaying"),
          archive_directory.empty() ? CommitRestorer{}
                                    : archive::make_commit_restorer(archive_directory, directory)};
}

bool AuditedJournal::report_missing_archive_files(audit::JournalScanner& scanner,
                                                  const audit::ReplayFilter& filter) {
  audit::ArchiveReferences& references = scanner.archive_references();
  if (!archive_directory.empty()) {
    // A scan up to a past time has not seen the later cleanups.
    const std::unique_ptr<JournalReader> reader = open_journal_reader(directory);
    for (const ShardId shard : audit::select_shards(scanner, filter))
      references.read_new_commits(*reader, shard);
  }
  const std::vector<std::string> missing = references.list_missing_files(
      archive_directory, filter.tasks.domains ? filter.tasks.domains->front() : "");
  bar.clear();
  if (!missing.empty()) print_error(audit::describe_missing_files(archive_directory, missing));
  return !missing.empty();
}

Command& declare_replay_filter(Command& command) {
  return declare_task_filter(command)
      .add_option("--task", "ID", "Only this task")
      .add_option("--domain", "NAME", "Only this domain")
      .add_option("--shard", "NUMBER", "Only this shard");
}

audit::ReplayFilter make_replay_filter(const Arguments& arguments) {
  api::Parameters fields = make_task_filter_query(arguments);
  if (arguments.has("--domain")) fields.emplace_back("domain", arguments.get_string("--domain"));
  audit::ReplayFilter filter{api::parse_filter(fields), parse_id(arguments.get_string("--task"))};
  if (arguments.has("--task") && !filter.task) {
    throw UsageError(fmt::format("--task must be a task's id, not \"{}\"", arguments.get_string("--task")));
  }
  filter.shard = arguments.get_integer("--shard", 0, shard_count_max - 1);
  return filter;
}

}  // namespace waybill::cli
