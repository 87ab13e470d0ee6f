// Runs attempts for an FTP or SFTP partner, one after another, over one login.
#pragma once

#include <memory>
#include <string>

#include "actors/executors/file_transfer/file_commit.hpp"

namespace waybill::delivery {

/// Its calls block.
class FileUploader {
 public:
  /// Throws if the settings cannot be used.
  FileUploader(const Assignment& first, const TransportContext& transport_context, Canceller& canceller);

  /// An attempt with no document only checks the login, the directory and `poll.directory`.
  schema::ReportT upload(const Assignment& assignment);
  /// The suffix of the last report's message that describes what the attempt left on the server.
  const std::string& remaining_files_note() const { return remaining_files_note_; }

 private:
  RemoteDirectory& open_directory();
  std::string get_file_name(const schema::AttemptT& attempt) const;
  void roll_back(FileCommit& commit);

  ConnectionContext context_;
  LazyFrameSource frames_;
  std::unique_ptr<RemoteDirectory> directory_;
  std::string remaining_files_note_;
  /// On the steady clock. A new login resolves the host again.
  Millis login_expires_at_ = 0;
};

}  // namespace waybill::delivery
