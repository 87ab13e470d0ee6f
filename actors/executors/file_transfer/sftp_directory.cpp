// RemoteDirectory over SFTP version 3 (draft-ietf-secsh-filexfer-02). libssh 0.10's own SFTP client waits
// for the reply to each write, and has no atomic rename, so the requests are encoded here.
#include <deque>
#include <exception>
#include <map>
#include <set>

#include <fmt/format.h>
#include <libssh/sftp.h>

#include "actors/executors/file_transfer/directory_listing.hpp"
#include "actors/executors/file_transfer/sftp_reply.hpp"
#include "actors/executors/file_transfer/ssh_connection.hpp"
#include "actors/executors/file_transfer/ssh_encoding.hpp"

namespace waybill::delivery {
namespace {

/// Every server accepts reads and writes of this size.
constexpr std::size_t sftp_block_bytes_max = 32 * 1024;
/// 2 MiB in flight, which is OpenSSH's channel window.
constexpr std::size_t sftp_pending_block_count_max = 64;
constexpr std::size_t sftp_reply_bytes_max = 256 * 1024;

/// Whether the `status` of a failed OPEN, WRITE or CLOSE may mean that the server is out of space.
bool may_be_out_of_space(std::uint32_t status, bool is_open_request) {
  // From later versions of the protocol, but some servers send them in version 3.
  constexpr std::uint32_t no_space_on_filesystem = 14, quota_exceeded = 15;
  // OpenSSH reports ENOSPC and EDQUOT as FAILURE. For OPEN, that status more often concerns the file name.
  return status == no_space_on_filesystem || status == quota_exceeded ||
         (status == SSH_FX_FAILURE && !is_open_request);
}

/// Classifies any other status of a failed OPEN, WRITE or CLOSE.
schema::FailureCause classify_sftp_status(std::uint32_t status) {
  switch (status) {
    case SSH_FX_NO_SUCH_FILE:  // The directory is missing.
    case SSH_FX_NO_SUCH_PATH:
    case SSH_FX_NO_CONNECTION:
    case SSH_FX_CONNECTION_LOST:
    case SSH_FX_WRITE_PROTECT:
      return schema::FailureCause::unavailable;
    default:
      return schema::FailureCause::document;
  }
}

class SftpDirectory final : public RemoteDirectory {
 public:
  explicit SftpDirectory(const ConnectionContext& context)
      : connection_(context), path_(context.endpoint.url.directory) {
    // The server resolves a relative path from the user's home.
    if (path_.starts_with("/~/")) path_.replace(0, 2, ".");
    // INIT and VERSION have the version in the position of the request id.
    pending_ids_.insert(LIBSFTP_VERSION);
    send_packet(SSH_FXP_INIT, std::uint32_t{LIBSFTP_VERSION});
    const SftpReply reply = receive_reply();
    if (reply.type != SSH_FXP_VERSION) throw ConnectionError("the server does not support SFTP version 3");
    supports_posix_rename_ = reply.supports_posix_rename;
    supports_statvfs_ = reply.supports_statvfs;
  }

  void check_exists() override {
    // A write-only directory may deny STAT, which says nothing about its existence.
    const SftpReply reply = run_request(SSH_FXP_STAT, path_);
    if (reply.status == SSH_FX_NO_SUCH_FILE || reply.status == SSH_FX_NO_SUCH_PATH) {
      throw TransferError(schema::FailureCause::unavailable, "logged in, but there is no directory " + path_);
    }
  }

  ReplyCode store_file(const std::string& name, ContentReader& content, bool& is_opened) override {
    constexpr std::uint32_t open_flags = SSH_FXF_WRITE | SSH_FXF_CREAT | SSH_FXF_TRUNC;
    constexpr std::uint32_t attribute_flags = SSH_FILEXFER_ATTR_PERMISSIONS, permissions = 0644;
    const SftpReply file = run_request(SSH_FXP_OPEN, path_ + name, open_flags, attribute_flags, permissions);
    if (file.type != SSH_FXP_HANDLE) throw_status("create", name, file);
    is_opened = true;

    std::exception_ptr write_error;
    try {
      write_content(file.text, name, content);
    } catch (const ConnectionError&) {
      throw;
    } catch (const std::exception&) {
      write_error = std::current_exception();
    }
    while (!pending_ids_.empty()) receive_reply();
    const SftpReply reply = run_request(SSH_FXP_CLOSE, file.text);
    if (write_error) std::rethrow_exception(write_error);
    if (!reply.is_ok()) throw_status("close", name, reply);
    return reply.status;
  }

  std::optional<std::uint64_t> get_file_size(const std::string& name) override {
    return run_request(SSH_FXP_STAT, path_ + name).file_size;
  }

  std::optional<std::uint64_t> get_free_bytes() override {
    if (!supports_statvfs_) return std::nullopt;
    return run_request(SSH_FXP_EXTENDED, statvfs_extension, path_).free_bytes;
  }

  RequestResult rename_file(const std::string& source, const std::string& target) override {
    // A server may advertise the extension and still deny it.
    if (supports_posix_rename_ &&
        run_request(SSH_FXP_EXTENDED, posix_rename_extension, path_ + source, path_ + target).is_ok()) {
      return {};
    }
    return get_result(run_request(SSH_FXP_RENAME, path_ + source, path_ + target));
  }

  RequestResult remove_file(const std::string& name) override {
    return get_result(run_request(SSH_FXP_REMOVE, path_ + name));
  }

  std::vector<std::string> list_names() override {
    const SftpReply directory = run_request(SSH_FXP_OPENDIR, path_);
    if (directory.type != SSH_FXP_HANDLE) throw_read_error("list " + path_, directory);
    std::vector<std::string> names;
    SftpReply page;
    while ((page = run_request(SSH_FXP_READDIR, directory.text)).type == SSH_FXP_NAME) {
      for (const std::string& name : page.names) add_directory_entry(names, name);
    }
    run_request(SSH_FXP_CLOSE, directory.text);
    if (page.status != SSH_FX_EOF) throw_read_error("list " + path_, page);
    return names;
  }

  std::optional<FileVersion> get_file_version(const std::string& name) override {
    const SftpReply reply = run_request(SSH_FXP_STAT, path_ + name);
    if (reply.status == SSH_FX_NO_SUCH_FILE || reply.status == SSH_FX_NO_SUCH_PATH) return std::nullopt;
    if (reply.type != SSH_FXP_ATTRS) throw_read_error("report its size", reply);
    if (!reply.file_size) return std::nullopt;
    if (!reply.modified_at_seconds)
      throw TransferError(schema::FailureCause::unavailable, "the server reports no modification time");
    return FileVersion{*reply.file_size, *reply.modified_at_seconds * Millis{1'000}};
  }

  void fetch_file(const std::string& name, std::uint64_t size, const ByteSink& sink) override {
    constexpr std::uint32_t open_flags = SSH_FXF_READ, attribute_flags = 0;
    const SftpReply file = run_request(SSH_FXP_OPEN, path_ + name, open_flags, attribute_flags);
    if (file.type != SSH_FXP_HANDLE) throw_read_error("open it", file);
    std::optional<SftpReply> status;
    for (std::uint64_t offset = 0; offset < size && !status;)
      status = read_blocks(file.text, offset, size, sink);
    run_request(SSH_FXP_CLOSE, file.text);
    if (status && status->status != SSH_FX_EOF) throw_read_error("read it", *status);
  }

 private:
  [[noreturn]] static void throw_read_error(const std::string& operation, const SftpReply& reply) {
    throw TransferError(schema::FailureCause::document,
                        fmt::format("the server could not {} ({})", operation, reply.describe()),
                        reply.status);
  }

  /// Advances `offset` towards `size`, until a read is short or gets a STATUS, which it returns.
  std::optional<SftpReply> read_blocks(const std::string& handle, std::uint64_t& offset, std::uint64_t size,
                                       const ByteSink& sink) {
    // The id and length of each read, in order of offset.
    std::deque<std::pair<std::uint32_t, std::uint32_t>> reads;
    std::map<std::uint32_t, SftpReply> replies;
    std::optional<SftpReply> status;
    for (std::uint64_t requested_size = offset; offset < size; reads.pop_front()) {
      while (requested_size < size && reads.size() < sftp_pending_block_count_max) {
        const std::uint32_t length = std::min<std::uint64_t>(size - requested_size, sftp_block_bytes_max);
        send_request(SSH_FXP_READ, handle, requested_size, length);
        reads.emplace_back(last_id_, length);
        requested_size += length;
      }
      const auto [id, length] = reads.front();
      while (!replies.contains(id)) {
        SftpReply received = receive_reply();
        const std::uint32_t received_id = received.id;
        replies.emplace(received_id, std::move(received));
      }
      const SftpReply reply = std::move(replies.extract(id).mapped());
      if (reply.type != SSH_FXP_DATA) {
        status = reply;
        break;
      }
      if (reply.text.empty() || reply.text.size() > length)
        throw ConnectionError(
            fmt::format("the server answered a read of {} bytes with {}", length, reply.text.size()));
      sink(reply.text);
      offset += reply.text.size();
      if (reply.text.size() < length) break;
    }
    while (!pending_ids_.empty()) receive_reply();
    return status;
  }

  static RequestResult get_result(const SftpReply& reply) {
    if (!reply.is_ok()) return std::unexpected(ErrorReply{reply.status, reply.describe()});
    return {};
  }

  [[noreturn]] void throw_status(std::string_view operation, const std::string& name,
                                 const SftpReply& reply) const {
    std::string message =
        fmt::format("the server could not {} {}{} ({})", operation, path_, name, reply.describe());
    if (may_be_out_of_space(reply.status, /*is_open_request=*/operation == "create"))
      throw TransferError(schema::FailureCause::unavailable, message.append(full_disk_hint), reply.status);
    throw TransferError(classify_sftp_status(reply.status), message, reply.status);
  }

  void write_content(const std::string& handle, const std::string& name, ContentReader& content) {
    const auto confirm_write = [&] {
      if (const SftpReply reply = receive_reply(); !reply.is_ok()) throw_status("write", name, reply);
    };
    std::uint64_t offset = 0;
    for (std::string_view chunk; !(chunk = content.read_chunk(sftp_block_bytes_max)).empty();
         offset += chunk.size()) {
      if (pending_ids_.size() == sftp_pending_block_count_max) confirm_write();
      send_request(SSH_FXP_WRITE, handle, offset, chunk);
    }
    while (!pending_ids_.empty()) confirm_write();
  }

  template <class... Fields>
  SftpReply run_request(std::uint8_t type, const Fields&... fields) {
    send_request(type, fields...);
    return receive_reply();
  }

  template <class... Fields>
  void send_request(std::uint8_t type, const Fields&... fields) {
    pending_ids_.insert(++last_id_);
    send_packet(type, last_id_, fields...);
  }

  template <class... Fields>
  void send_packet(std::uint8_t type, const Fields&... fields) {
    std::string payload(1, static_cast<char>(type)), packet;
    (append_ssh_field(payload, fields), ...);
    append_ssh_field(packet, payload);
    connection_.write_bytes(packet);
  }

  /// Of any pending request, since the server may reorder its replies.
  SftpReply receive_reply() try {
    const std::uint32_t size = SshDecoder(connection_.read_bytes(4)).read_integer();
    if (size > sftp_reply_bytes_max) throw std::out_of_range(fmt::format("its length is {} bytes", size));
    SftpReply reply = decode_sftp_reply(connection_.read_bytes(size));
    if (!pending_ids_.erase(reply.id))
      throw std::out_of_range(fmt::format("its id or version is {}", reply.id));
    return reply;
  } catch (const std::out_of_range& error) {
    throw ConnectionError(fmt::format("the server sent a malformed SFTP reply: {}", error.what()));
  }

  SshConnection connection_;
  /// Ends with a slash.
  std::string path_;
  bool supports_posix_rename_ = false;
  bool supports_statvfs_ = false;
  std::uint32_t last_id_ = 0;
  std::set<std::uint32_t> pending_ids_;
};

}  // namespace

std::unique_ptr<RemoteDirectory> open_sftp_directory(const ConnectionContext& context) {
  return std::make_unique<SftpDirectory>(context);
}

}  // namespace waybill::delivery
