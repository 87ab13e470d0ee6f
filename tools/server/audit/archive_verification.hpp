// Verifies that an archive has exactly what the journal's cleanups moved to it.
#pragma once

#include "tools/server/audit/journal_scanner.hpp"

namespace waybill::audit {

struct ArchiveSummary {
  std::uint64_t files = 0;
  /// Of the tasks that cleanups removed.
  std::uint64_t tasks = 0, events = 0;
};

/// Verify the journal first, with `scanner`, which restores no frames. Throws CorruptionError, naming the
/// first file that is corrupt or missing, or else every file whose erasures differ from the journal's. The
/// unit of `progress` is files.
ArchiveSummary verify_archive(const std::filesystem::path& directory, JournalScanner& scanner,
                              const Progress& progress);

}  // namespace waybill::audit
