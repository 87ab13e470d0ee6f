// Decodes the replies of SFTP version 3 (draft-ietf-secsh-filexfer-02).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <libssh/sftp.h>

namespace waybill::delivery {

inline constexpr std::string_view posix_rename_extension = "posix-rename@openssh.com";
inline constexpr std::string_view statvfs_extension = "statvfs@openssh.com";
inline constexpr std::size_t sftp_message_bytes_max = 512;

struct SftpReply {
  bool is_ok() const { return type == SSH_FXP_STATUS && status == SSH_FX_OK; }
  std::string describe() const;

  std::uint8_t type = 0;
  /// The request id, or the protocol version in a VERSION.
  std::uint32_t id = 0;
  std::uint32_t status = SSH_FX_BAD_MESSAGE;
  /// The message of a STATUS, truncated to `sftp_message_bytes_max`, the handle of a HANDLE, or the bytes of
  /// a DATA.
  std::string text;
  /// The size in the ATTRS of a regular file.
  std::optional<std::uint64_t> file_size;
  /// The modification time in an ATTRS, in seconds since 1970.
  std::optional<std::uint32_t> modified_at_seconds;
  /// The entries of a NAME.
  std::vector<std::string> names;
  /// The free space in an EXTENDED_REPLY, which only `statvfs_extension` produces here.
  std::optional<std::uint64_t> free_bytes;
  bool supports_posix_rename = false;
  bool supports_statvfs = false;
};

/// `payload` is a packet without its length prefix. Throws std::out_of_range if a field is truncated.
SftpReply decode_sftp_reply(std::string_view payload);

}  // namespace waybill::delivery
