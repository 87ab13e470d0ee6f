// Opens the journal and the archive for the commands that read them without a server.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/temporary_directory.hpp"
#include "tools/server/audit/replay.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::cli {

/// `label` must outlive the returned callback.
audit::Progress make_progress_callback(ProgressBar& bar, std::string_view label);

struct AuditedJournal {
  /// With Kafka, first copies the journal to `temporary_directory`.
  explicit AuditedJournal(const EngineSettings& settings);

  /// Its commits have the archived frames too.
  audit::JournalScanner open_scanner_with_archive();
  /// Prints an error, and returns true, if an archive file that `filter` could match was not available.
  bool report_missing_archive_files(audit::JournalScanner& scanner, const audit::ReplayFilter& filter);

  const TemporaryDirectory temporary_directory;
  ProgressBar bar;
  /// Contains the journal's file.
  const std::filesystem::path directory;
  /// Empty if there is no archive.
  const std::filesystem::path archive_directory;
};

/// Declares the task filter options, --task and --domain.
Command& declare_replay_filter(Command& command);
audit::ReplayFilter make_replay_filter(const Arguments& arguments);

}  // namespace waybill::cli
