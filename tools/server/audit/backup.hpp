// Backs up an embedded journal, even while its server is running.
#pragma once

#include "tools/server/audit/journal_scanner.hpp"

namespace waybill::audit {

/// Creates `backup_directory` as a data directory with every commit acknowledged in `data_directory`,
/// verifies its hash chains, and syncs it. If this throws, `backup_directory` holds no journal.
void create_backup(const std::filesystem::path& data_directory, const std::filesystem::path& backup_directory,
                   const Progress& progress);

}  // namespace waybill::audit
