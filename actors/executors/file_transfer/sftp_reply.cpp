#include "actors/executors/file_transfer/sftp_reply.hpp"

#include <fmt/format.h>

#include "actors/executors/file_transfer/ssh_encoding.hpp"

namespace waybill::delivery {
namespace {

void decode_attributes(SshDecoder& attributes, SftpReply& reply) {
  const std::uint32_t flags = attributes.read_integer();
  if (flags & SSH_FILEXFER_ATTR_SIZE) reply.file_size = attributes.read_integer<std::uint64_t>();
  if (flags & SSH_FILEXFER_ATTR_UIDGID) attributes.read_bytes(8);
  const std::uint32_t file_type =
      flags & SSH_FILEXFER_ATTR_PERMISSIONS ? attributes.read_integer() & SSH_S_IFMT : 0;
  if (file_type != 0 && file_type != SSH_S_IFREG) reply.file_size.reset();
  if (flags & SSH_FILEXFER_ATTR_ACMODTIME) {
    attributes.read_bytes(4);  // atime
    reply.modified_at_seconds = attributes.read_integer();
  }
  if (!(flags & SSH_FILEXFER_ATTR_EXTENDED)) return;
  for (std::uint32_t count = attributes.read_integer(); count > 0; --count) {
    attributes.read_string();
    attributes.read_string();
  }
}

std::vector<std::string> decode_names(SshDecoder& entries) {
  std::vector<std::string> names;
  for (std::uint32_t count = entries.read_integer(); count > 0; --count) {
    names.emplace_back(entries.read_string());
    entries.read_string();  // longname
    SftpReply ignored;
    decode_attributes(entries, ignored);
  }
  return names;
}

/// The layout is in OpenSSH's PROTOCOL file. A virtual file system may report no blocks at all.
std::optional<std::uint64_t> decode_free_bytes(SshDecoder& statistics) {
  statistics.read_bytes(8);  // f_bsize
  const auto block_size = statistics.read_integer<std::uint64_t>();
  const auto block_count = statistics.read_integer<std::uint64_t>();
  const auto free_block_count = statistics.read_integer<std::uint64_t>();
  if (block_size == 0 || block_count == 0 || free_block_count > UINT64_MAX / block_size) return std::nullopt;
  return free_block_count * block_size;
}

}  // namespace

std::string SftpReply::describe() const { return fmt::format("SFTP status {}: {}", status, text); }

SftpReply decode_sftp_reply(std::string_view payload) {
  SshDecoder decoder(payload);
  SftpReply reply;
  reply.type = decoder.read_integer<std::uint8_t>();
  reply.id = decoder.read_integer();
  if (reply.type == SSH_FXP_STATUS) {
    reply.status = decoder.read_integer();
    if (!decoder.is_at_end()) reply.text = decoder.read_string().substr(0, sftp_message_bytes_max);
  } else if (reply.type == SSH_FXP_HANDLE || reply.type == SSH_FXP_DATA) {
    reply.text = decoder.read_string();
  } else if (reply.type == SSH_FXP_ATTRS) {
    decode_attributes(decoder, reply);
  } else if (reply.type == SSH_FXP_NAME) {
    reply.names = decode_names(decoder);
  } else if (reply.type == SSH_FXP_EXTENDED_REPLY) {
    reply.free_bytes = decode_free_bytes(decoder);
  } else if (reply.type == SSH_FXP_VERSION) {
    while (!decoder.is_at_end()) {
      const std::string_view extension = decoder.read_string();
      reply.supports_posix_rename |= extension == posix_rename_extension;
      reply.supports_statvfs |= extension == statvfs_extension;
      decoder.read_string();
    }
  }
  return reply;
}

}  // namespace waybill::delivery
