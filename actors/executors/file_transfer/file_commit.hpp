// The commit protocol of an upload, for both FTP and SFTP.
#pragma once

#include <string>

#include "actors/executors/file_transfer/remote_directory.hpp"

namespace waybill::delivery {

/// One attempt to store a document as `name`. The temporary and backup names depend only on the task, so
/// an attempt can recover from an earlier one.
class FileCommit {
 public:
  FileCommit(const schema::AttemptT& attempt, std::string name, schema::Upload mode);

  /// Returns the code with which the server confirmed the bytes. After an exception, call `roll_back`.
  ReplyCode run(RemoteDirectory& directory, ContentReader& content);
  /// Removes the incomplete upload and restores the previous file. May be repeated on a new login.
  void roll_back(RemoteDirectory& directory);

  /// Whether the server may hold an incomplete upload or a backup.
  bool needs_rollback() const { return has_upload_ || has_backup_; }
  /// A suffix for the report's message that names those files, and a previous file that was lost. May be
  /// empty.
  std::string describe_remaining_files() const;

 private:
  void recover_backup(RemoteDirectory& directory);
  bool create_backup(RemoteDirectory& directory);
  /// Throws if the server reports too little space to replace `previous_size` bytes with `size` bytes.
  void check_free_space(RemoteDirectory& directory, std::uint64_t previous_size, std::uint64_t size) const;
  void rename_upload(RemoteDirectory& directory, bool is_size_known);

  const bool is_direct_;
  const bool is_retry_;
  const std::string name_;
  const std::string upload_name_;
  const std::string backup_name_;
  bool has_upload_ = false;
  bool has_backup_ = false;
  bool is_previous_file_lost_ = false;
};

}  // namespace waybill::delivery
