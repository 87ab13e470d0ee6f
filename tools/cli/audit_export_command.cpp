// waybill export.
#include <fmt/format.h>

#include "tools/cli/audited_journal.hpp"
#include "tools/cli/bundle_output.hpp"
#include "tools/cli/journal_options.hpp"

namespace waybill::cli {
namespace {

int export_bundle(const Arguments& arguments) {
  const std::filesystem::path output_directory = arguments.get_string("DIRECTORY");
  const audit::ReplayFilter filter = make_replay_filter(arguments);
  bundle::check_output_directory(output_directory);
  AuditedJournal journal(configure_journal(arguments).engine);
  audit::JournalScanner scanner = journal.open_scanner_with_archive();
  const std::optional<bundle::ExportPlan> plan = bundle::plan_export(scanner, filter);
  const bool is_incomplete = journal.report_missing_archive_files(scanner, filter);
  if (is_incomplete && journal.archive_directory.empty())
    throw std::runtime_error("nothing was exported, because the bundle would lack the archived tasks");
  if (!plan) throw std::runtime_error("no task matches the filter, so nothing was exported");
  const bundle::BundleSummary summary = bundle::write_bundle(output_directory, scanner, *plan);
  print_bundle_summary(
      arguments, summary,
      fmt::format("Exported {} tasks to {}.", summary.task_count, output_directory.string()));
  if (is_incomplete) {
    print_error(
        fmt::format("the bundle in {} is partial: it lacks any matching task of the missing archive files",
                    output_directory.string()));
  }
  return is_incomplete;
}

const Registration export_command(Section::maintenance, [](Command& program) {
  declare_replay_filter(
      declare_history_options(program.add_subcommand("export", "Write tasks, and their proof, as a bundle")))
      .add_argument("DIRECTORY", "A new or empty directory for the bundle")
      .add_example("waybill export evidence --config waybill.toml --partner acme --document invoice-17")
      .set_action(export_bundle);
});

}  // namespace
}  // namespace waybill::cli
