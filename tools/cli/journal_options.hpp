// The journal's location, for the commands that open it directly.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/server/config/configuration.hpp"

namespace waybill::cli {

/// Each of these declares the options of the previous one too.
Command& declare_data_directory_options(Command& command);
Command& declare_journal_options(Command& command);
Command& declare_history_options(Command& command);

/// Reads --config, then overrides it with --data, --archive-directory, --kafka and --topic-prefix.
/// `engine.kafka` is set if brokers are configured.
Configuration configure_journal(const Arguments& arguments);

}  // namespace waybill::cli
