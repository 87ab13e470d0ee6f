// The operations that an upload or a poll needs from an FTP or SFTP server.
#pragma once

#include <expected>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "actors/executors/delivery/endpoint.hpp"
#include "actors/executors/file_transfer/canceller.hpp"

namespace waybill::delivery {

/// An FTP reply code or an SFTP status.
using ReplyCode = std::uint32_t;

struct TransferError : std::runtime_error {
  TransferError(schema::FailureCause cause, const std::string& message,
                std::optional<ReplyCode> reply_code = {})
      : std::runtime_error(message), cause(cause), reply_code(reply_code) {}

  schema::FailureCause cause;
  /// Set if the server rejected a request.
  std::optional<ReplyCode> reply_code;
};

/// The login failed or is no longer usable. The last request may or may not have taken effect.
struct ConnectionError : TransferError {
  explicit ConnectionError(const std::string& message, std::optional<ReplyCode> reply_code = {})
      : TransferError(schema::FailureCause::unavailable, message, reply_code) {}
};

/// Ends the message of an error that servers return when they are out of space, among other causes.
inline constexpr std::string_view full_disk_hint = "; the server's disk or the user's quota may be full";

/// The owner of a login's connections. It outlives the login.
struct ConnectionContext {
  /// Until `deadline`. Not positive once that has passed.
  Millis get_remaining_ms() const { return deadline - system_clock().steady(); }

  Endpoint endpoint;
  const TransportContext& transport_context;
  Canceller& canceller;
  /// For every request, on the steady clock.
  Millis deadline = 0;
};

/// The server's reply to a request that it rejected.
struct ErrorReply {
  ReplyCode code;
  std::string description;
};

using RequestResult = std::expected<void, ErrorReply>;

struct FileVersion {
  bool operator==(const FileVersion&) const = default;

  std::uint64_t size = 0;
  /// On the server's clock.
  Timestamp modified_at = 0;
};

/// The partner's directory, over one login. Every call blocks, and may throw ConnectionError.
class RemoteDirectory {
 public:
  virtual ~RemoteDirectory() = default;

  /// Throws TransferError if the directory does not exist.
  virtual void check_exists() = 0;
  /// Creates or truncates `name`, and sets `is_opened` once the server has done so. Throws unless the
  /// server confirms every byte, and returns the code of that reply.
  virtual ReplyCode store_file(const std::string& name, ContentReader& content, bool& is_opened) = 0;
  /// Nothing if `name` is missing, is not a regular file, or the server does not report sizes.
  virtual std::optional<std::uint64_t> get_file_size(const std::string& name) = 0;
  /// The free space of the directory's file system, ignoring quotas. Nothing if the server does not report
  /// it.
  virtual std::optional<std::uint64_t> get_free_bytes() = 0;
  /// Replaces an existing `target` if the server can do so in one step.
  virtual RequestResult rename_file(const std::string& source, const std::string& target) = 0;
  virtual RequestResult remove_file(const std::string& name) = 0;

  // These throw TransferError if the server rejects the request. Its message has `name` only if the server's
  // reply does.

  /// Of files and directories. Omits a name that has a slash or a control character.
  virtual std::vector<std::string> list_names() = 0;
  /// Nothing if `name` is missing, or is not a regular file.
  virtual std::optional<FileVersion> get_file_version(const std::string& name) = 0;
  /// `size` is the expected one. If the file has changed, `sink` may get more or fewer bytes.
  virtual void fetch_file(const std::string& name, std::uint64_t size, const ByteSink& sink) = 0;
};

/// These log in, or throw TransferError. The first selects one of the others by the URL's scheme.
std::unique_ptr<RemoteDirectory> open_remote_directory(const ConnectionContext& context);
std::unique_ptr<RemoteDirectory> open_ftp_directory(const ConnectionContext& context);
std::unique_ptr<RemoteDirectory> open_sftp_directory(const ConnectionContext& context);

}  // namespace waybill::delivery
