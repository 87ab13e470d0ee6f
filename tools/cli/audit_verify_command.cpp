// waybill verify, for a journal and its archive, or for a bundle.
#include <fmt/format.h>

#include "projections/runtime/views.hpp"
#include "tools/cli/audited_journal.hpp"
#include "tools/cli/bundle_output.hpp"
#include "tools/cli/journal_options.hpp"
#include "tools/server/audit/archive_verification.hpp"

namespace waybill::cli {
namespace {

std::vector<audit::Checkpoint> parse_expected_heads(const Arguments& arguments) {
  std::vector<audit::Checkpoint> heads;
  for (const std::string& text : arguments.get_all("--head")) {
    const auto head = audit::Checkpoint::parse(text);
    if (!head)
      throw UsageError(fmt::format("--head must be SHARD:NUMBER:HASH as verify prints it, not \"{}\"", text));
    heads.push_back(*head);
  }
  return heads;
}

void print_verified(const Arguments& arguments, const audit::VerificationResult& verified,
                    const audit::StoredViews& views, const std::optional<audit::ArchiveSummary>& archive) {
  if (arguments.is_json_output()) {
    std::string text;
    JsonWriter json(text);
    json.begin_object().key("commits").number(verified.commits).key("events").number(verified.events);
    json.key("views_compared").boolean(!views.empty()).key("heads").begin_array();
    for (const audit::Checkpoint& head : verified.heads) json.string(head.to_string());
    json.end_array();
    if (archive) {
      json.key("archive")
          .begin_object()
          .key("files")
          .number(archive->files)
          .key("tasks")
          .number(archive->tasks);
      json.key("events").number(archive->events).end_object();
    }
    json.end_object();
    return print_line(text);
  }
  print_line(fmt::format("The journal is whole: {} commits, {} events.", verified.commits, verified.events));
  print_line(!views.empty() ? fmt::format("The views of {} shards in {} match the replay.", views.size(),
                                          views.begin()->second.path.parent_path().string())
                            : "No views were compared: --data is not a directory that contains views.");
  if (archive) {
    print_line(fmt::format("The archive is intact: {} files, {} tasks, {} events.", archive->files,
                           archive->tasks, archive->events));
  }
  if (!verified.heads.empty()) print_line("Keep these heads, and pass them to a later verify with --head:");
  for (const audit::Checkpoint& head : verified.heads) print_line("  " + head.to_string());
}

int verify_journal(const Arguments& arguments) {
  const std::vector<audit::Checkpoint> expected_heads = parse_expected_heads(arguments);
  const Configuration settings = configure_journal(arguments);
  const std::filesystem::path& data = settings.engine.data;
  // With Kafka, the default data directory may belong to an unrelated installation.
  const bool is_data_directory_relevant =
      !settings.engine.kafka || arguments.has("--data") || arguments.has("--config");
  audit::StoredViews views =
      is_data_directory_relevant ? audit::open_stored_views(data) : audit::StoredViews{};
  AuditedJournal journal(settings.engine);
  // The server's views do not have the archived tasks, so the journal is checked alone.
  audit::JournalScanner scanner(journal.directory, make_progress_callback(journal.bar, "replaying"));
  const audit::VerificationResult verified =
      audit::verify(scanner, views, expected_heads, journal.temporary_directory.path());
  std::optional<audit::ArchiveSummary> archive;
  if (journal.archive_directory.empty()) {
    journal.report_missing_archive_files(scanner, {});
  } else {
    archive = audit::verify_archive(journal.archive_directory, scanner,
                                    make_progress_callback(journal.bar, "checking the archive"));
  }
  journal.bar.clear();
  print_verified(arguments, verified, views, archive);
  return 0;
}

int verify_bundle_directory(const Arguments& arguments) {
  const std::vector<audit::Checkpoint> heads = parse_expected_heads(arguments);
  const auto [summary, differences] = bundle::verify_bundle(arguments.get_string("BUNDLE"), heads);
  for (const std::string& difference : differences) print_error(sanitize_for_terminal(difference));
  if (!differences.empty()) return 1;
  print_bundle_summary(arguments, summary,
                       fmt::format("The bundle is intact: {} tasks.", summary.task_count));
  if (heads.empty() && !arguments.is_json_output())
    print_line("No --head was given. The bundle is authentic only if its head is the journal's.");
  return 0;
}

const Registration verify_command(Section::maintenance, [](Command& program) {
  declare_history_options(
      program.add_subcommand("verify", "Check a journal, its views and its archive, or a bundle"))
      .add_argument("BUNDLE", "A directory that export wrote, to check instead of a journal",
                    Cardinality::optional)
      .add_option("--head", "HEAD", "A head from an earlier verify, which the journal must still contain",
                  Cardinality::any)
      .add_example("waybill verify --data /var/lib/waybill")
      .add_example("waybill verify evidence --head \"$head\"")
      .set_action([](const Arguments& arguments) {
        return arguments.has("BUNDLE") ? verify_bundle_directory(arguments) : verify_journal(arguments);
      });
});

}  // namespace
}  // namespace waybill::cli
