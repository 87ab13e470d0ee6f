// waybill replay.
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <system_error>

#include "events/task/event_json.hpp"
#include "tools/cli/audited_journal.hpp"
#include "tools/cli/journal_options.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"

namespace waybill::cli {
namespace {

int replay_journal(const Arguments& arguments) {
  audit::ReplayFilter filter = make_replay_filter(arguments);
  if (arguments.has("--at") && (arguments.has("--since") || arguments.has("--until"))) {
    throw UsageError("--since and --until filter events, and cannot be combined with --at");
  }
  filter.since = arguments.get_time("--since").value_or(filter.since);
  filter.until = arguments.get_time("--until").value_or(filter.until);
  const std::optional<Timestamp> time = arguments.get_time("--at");
  AuditedJournal journal(configure_journal(arguments).engine);
  audit::JournalScanner scanner = journal.open_scanner_with_archive();

  std::string line;
  JsonWriter json(line);
  const bool shares_terminal = isatty(STDOUT_FILENO);
  const auto print = [&] {
    if (shares_terminal) journal.bar.clear();
    if (!(std::cout << (line += '\n')))
      throw std::system_error(errno, std::generic_category(), "cannot print");
    line.clear();
  };
  try {
    if (time) {
      audit::replay_tasks_at(
          scanner, filter, *time, journal.temporary_directory.path(),
          [&](ViewReader& views, const TaskState& task) {
            api::write_stored_task(json, views, task);
            // An input may contain line breaks as whitespace, which JSON Lines does not allow.
            std::ranges::replace_if(
                line, [](char character) { return character == '\n' || character == '\r'; }, ' ');
            print();
          });
    } else {
      audit::replay_events(scanner, filter, [&](const schema::Event& event) {
        write_event(json, event);
        print();
      });
    }
  } catch (const std::system_error& error) {
    // As with `| head`.
    if (error.code() != std::errc::broken_pipe) throw;
    std::cout.clear();
    return 0;
  }
  // Without an archive directory, the user has asked for the journal alone.
  return journal.report_missing_archive_files(scanner, filter) && !journal.archive_directory.empty();
}

const Registration replay_command(Section::maintenance, [](Command& program) {
  declare_replay_filter(
      declare_history_options(program.add_subcommand("replay", "Print a journal's events as JSON Lines")))
      .add_option("--since", "TIME", "Events at or after this time")
      .add_option("--until", "TIME", "Events before this time")
      .add_option("--at", "TIME", "Print the state of tasks at this time, instead of events")
      .add_example("waybill replay --partner acme --since 2h")
      .add_example("waybill replay --kafka broker:9092 --at 2027-01-04T09:30:00Z --status HELD")
      .set_action(replay_journal);
});

}  // namespace
}  // namespace waybill::cli
