// Restores the frames that a cleanup moved to the archive, for the commands that read the journal.
#pragma once

#include <filesystem>

#include "events/journal/sqlite/journal_reader.hpp"

namespace waybill::archive {

/// The restorer and its copies are for one thread. It has at most one file open, caches a bounded number of
/// blocks, and throws CorruptionError, naming the file, for a corrupt one. It restores no data whose erasure
/// the journal in `data_directory` records, even if a file still has it.
CommitRestorer make_commit_restorer(const std::filesystem::path& directory,
                                    const std::filesystem::path& data_directory);

}  // namespace waybill::archive
