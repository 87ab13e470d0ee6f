// Reads the commits in a data directory, whether or not a server is running on it.
#pragma once

#include <filesystem>
#include <memory>

#include "events/journal/journal.hpp"
#include "events/journal/sqlite/journal_file.hpp"

namespace waybill {

/// Returns a fuller copy of a compacted commit, or the commit itself.
using CommitRestorer = std::function<CommitPtr(CommitPtr)>;

/// Throws if `data_directory` holds no journal. `read_journal_identity` returns the shard count.
std::unique_ptr<JournalReader> open_journal_reader(const std::filesystem::path& data_directory,
                                                   CommitRestorer restore_commit = {});

}  // namespace waybill
