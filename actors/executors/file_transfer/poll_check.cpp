#include "actors/executors/file_transfer/poll_check.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <libssh/sftp.h>

#include "events/inbound/claimed_name.hpp"

namespace waybill::delivery {
namespace {

/// Whether `reply` rejects the operation itself, and not only its missing file.
bool is_operation_denied(const ErrorReply& reply) {
  switch (reply.code) {
    case SSH_FX_PERMISSION_DENIED:
    case SSH_FX_OP_UNSUPPORTED:
    case 500:  // FTP: unknown command.
    case 502:  // FTP: not implemented.
      return true;
    case 550: {
      // FTP has one code for both causes, and some servers' text names both, with "or".
      const std::string text = absl::AsciiStrToLower(reply.description);
      return (text.contains("denied") || text.contains("privileges")) && !text.contains(" or ");
    }
    default:
      return false;
  }
}

/// Requests the rename of a file that does not exist, and returns the reply if it is a denial.
std::optional<ErrorReply> find_rename_denial(RemoteDirectory& directory) {
  const std::string source = generate_claimed_name("partner-test");
  try {
    if (directory.get_file_version(source)) return std::nullopt;
  } catch (const ConnectionError&) {
    throw;
  } catch (const TransferError&) {
    // This server may deny every request for a missing file.
    return std::nullopt;
  }
  const RequestResult result = directory.rename_file(source, generate_claimed_name("partner-test"));
  return !result && is_operation_denied(result.error()) ? std::optional(result.error()) : std::nullopt;
}

}  // namespace

std::string check_poll_renames(RemoteDirectory& directory, const schema::PollT& poll) {
  if (!poll.rename && poll.move_to.empty()) return "";
  const std::optional<ErrorReply> denial = find_rename_denial(directory);
  // Most servers check a directory's permissions only for an existing file.
  if (!denial) return "; if the account cannot rename or remove a polled file, poll_error will report it";
  throw TransferError(
      schema::FailureCause::unavailable,
      fmt::format(
          "the server denies renames ({}), so a poll will store each file but not remove it. Have the "
          "partner allow renames; or, if it never overwrites a file, set poll.rename to false{}",
          denial->description, poll.move_to.empty() ? "" : " and unset poll.move_to"),
      denial->code);
}

std::string check_poll_directory(ConnectionContext context) {
  context.endpoint.url = PartnerUrl::parse(get_poll_url(*context.endpoint.settings));
  try {
    const std::unique_ptr<RemoteDirectory> directory = open_remote_directory(context);
    directory->check_exists();
    return check_poll_renames(*directory, *context.endpoint.settings->poll);
  } catch (const TransferError& error) {
    throw TransferError(error.cause, fmt::format("poll.directory: {}", error.what()), error.reply_code);
  }
}

}  // namespace waybill::delivery
