#include "actors/executors/file_transfer/file_commit.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

namespace waybill::delivery {

FileCommit::FileCommit(const schema::AttemptT& attempt, std::string name, schema::Upload mode)
    : is_direct_(mode == schema::Upload::direct),
      is_retry_(attempt.attempt > 1),
      name_(std::move(name)),
      upload_name_(is_direct_ ? name_ : fmt::format(".{}.part", format_id(attempt.task))),
      backup_name_(fmt::format(".{}.old", format_id(attempt.task))) {}

ReplyCode FileCommit::run(RemoteDirectory& directory, ContentReader& content) {
  if (is_direct_) {
    // The partner sees each byte at once, so a corrupt document must throw before the first is sent.
    while (!content.read_chunk().empty()) {
    }
    content.rewind();
  }
  recover_backup(directory);
  const std::optional<std::uint64_t> previous_size =
      is_direct_ && !has_backup_ ? directory.get_file_size(name_) : std::nullopt;
  const bool overwrites_in_place = previous_size && !create_backup(directory);
  if (overwrites_in_place) check_free_space(directory, *previous_size, content.size());

  // `has_upload_` is still set on exit only if the file was truncated and the upload then failed.
  const absl::Cleanup record_loss = [&] { is_previous_file_lost_ = overwrites_in_place && has_upload_; };
  const ReplyCode reply_code = directory.store_file(upload_name_, content, has_upload_);
  const std::optional<std::uint64_t> size = directory.get_file_size(upload_name_);
  if (size && *size != content.size()) {
    throw TransferError(schema::FailureCause::document,
                        fmt::format("the server stored {} of {} bytes", *size, content.size()), reply_code);
  }
  if (!is_direct_) rename_upload(directory, size.has_value());
  has_upload_ = false;

  try {
    if (has_backup_ && directory.remove_file(backup_name_)) has_backup_ = false;
  } catch (const ConnectionError&) {
    // The document is committed, so the attempt succeeds. The report names the backup.
    return reply_code;
  }
  return reply_code;
}

void FileCommit::recover_backup(RemoteDirectory& directory) {
  // Checked in every attempt, since a restart resets the attempt number. A server that reports no sizes may
  // hold a backup too, so a retry tries the rename regardless.
  const bool backup_exists = directory.get_file_size(backup_name_).has_value();
  if (!backup_exists && !is_retry_) return;
  const bool is_restored = !directory.get_file_size(name_) && directory.rename_file(backup_name_, name_);
  has_backup_ = backup_exists && !is_restored;
}

bool FileCommit::create_backup(RemoteDirectory& directory) {
  // Set first: if the reply is lost, the rename may still have happened.
  has_backup_ = true;
  has_backup_ = directory.rename_file(name_, backup_name_).has_value();
  return has_backup_;
}

// A trial upload, or restoring a downloaded copy, would deliver an extra file to a server that collects files
// on close. So this check is read-only.
void FileCommit::check_free_space(RemoteDirectory& directory, std::uint64_t previous_size,
                                  std::uint64_t size) const {
  if (size <= previous_size) return;
  const std::optional<std::uint64_t> free_bytes = directory.get_free_bytes();
  if (!free_bytes || *free_bytes >= size - previous_size) return;
  throw TransferError(schema::FailureCause::unavailable,
                      fmt::format("the server's disk is full: it has {} bytes free, and replacing {} needs "
                                  "{} more. The previous file is unchanged",
                                  *free_bytes, name_, size - previous_size - *free_bytes));
}

void FileCommit::rename_upload(RemoteDirectory& directory, bool is_size_known) {
  RequestResult result = directory.rename_file(upload_name_, name_);
  // Many servers do not rename onto a file. If only one of the two names has a size, the cause is another:
  // the upload is gone, or `name_` is missing or is a directory.
  if (!result && directory.get_file_size(name_).has_value() == is_size_known) {
    // If both exist, an earlier attempt replaced the file but did not remove its backup.
    if (has_backup_ && is_size_known && directory.remove_file(backup_name_)) has_backup_ = false;
    if (!has_backup_ && create_backup(directory)) result = directory.rename_file(upload_name_, name_);
  }
  if (result) return;

  const std::string message =
      fmt::format("the server did not rename {} to {} ({})", upload_name_, name_, result.error().description);
  has_upload_ = !directory.remove_file(upload_name_);
  if (!has_upload_ || directory.get_file_size(upload_name_)) {
    throw TransferError(schema::FailureCause::document,
                        message + "; if it allows no rename, set the partner's upload to \"direct\"",
                        result.error().code);
  }
  has_upload_ = false;
  throw TransferError(
      schema::FailureCause::uncertain,
      message +
          ", and the file can no longer be found. The partner may be processing it, so it "
          "is not sent again. If the server collects files on close, set the partner's upload to \"direct\"",
      result.error().code);
}

void FileCommit::roll_back(RemoteDirectory& directory) {
  if (has_upload_ && directory.remove_file(upload_name_)) has_upload_ = false;
  if (!has_backup_) return;
  // A complete file under `name_`, as after a rename whose reply was lost, must not be replaced.
  const bool is_name_incomplete = is_direct_ && has_upload_;
  if (!is_name_incomplete && directory.get_file_size(name_)) return;
  if (directory.rename_file(backup_name_, name_)) {
    has_backup_ = false;
    if (is_direct_) has_upload_ = false;
  }
}

std::string FileCommit::describe_remaining_files() const {
  return (has_upload_ ? fmt::format("; {} may remain on the server, and may be incomplete", upload_name_)
                      : "") +
         (has_backup_ ? fmt::format("; the previous {} may remain as {}", name_, backup_name_) : "") +
         (is_previous_file_lost_ ? fmt::format("; the previous {} was overwritten and is lost, because the "
                                               "server denied renaming it to a backup",
                                               name_)
                                 : "");
}

}  // namespace waybill::delivery
