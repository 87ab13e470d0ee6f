// The single-node journal: a SQLite file in the data directory.
#pragma once

#include <filesystem>
#include <memory>

#include "events/journal/journal.hpp"

namespace waybill {

/// The caller holds the DirectoryLock. `shard_count` is used only for a new journal. Throws if the file is
/// corrupt, has a newer format or is a Kafka mirror.
std::unique_ptr<Journal> open_embedded_journal(const std::filesystem::path& data_directory,
                                               ShardId shard_count);

}  // namespace waybill
