// The part of a connection test that concerns a partner's poll. It changes no file.
#pragma once

#include <string>

#include "actors/executors/file_transfer/remote_directory.hpp"

namespace waybill::delivery {

/// Throws TransferError if `poll` needs renames and the server denies them in the polled `directory`.
/// Otherwise returns the text to append to the test's message.
std::string check_poll_renames(RemoteDirectory& directory, const schema::PollT& poll);

/// Logs in, checks that `poll.directory` exists, and returns the result of `check_poll_renames`.
std::string check_poll_directory(ConnectionContext context);

}  // namespace waybill::delivery
