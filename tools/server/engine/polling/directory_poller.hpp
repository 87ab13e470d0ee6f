// Polls one partner's directory: claims each complete file by a rename, stores it as an inbound document, and
// then removes the claimed name.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "actors/executors/file_transfer/remote_directory.hpp"
#include "actors/requests.hpp"
#include "events/entity/entity.hpp"
#include "events/task/document_chunker.hpp"

namespace waybill {

/// Its calls block. Nothing that it remembers is needed after a crash: a claimed name contains the original
/// one, and the shard recognises a file by its original URL, time and content.
class DirectoryPoller {
 public:
  /// Returns the reply of the partner's shard, or throws.
  using RequestSender = std::function<Reply(Request)>;

  struct Result {
    /// Empty if nothing failed. It names no file, because a partner's state cannot be erased.
    std::string error;
    /// A file has not been unchanged for `stable_ms` yet.
    bool has_unstable_file = false;
    /// A file has been claimed, and can be removed after `stable_ms`.
    bool has_new_claim = false;
  };

  /// The arguments outlive the poller.
  DirectoryPoller(const Entity& partner, const delivery::TransportContext& transports,
                  delivery::Canceller& canceller, RequestSender send_request)
      : partner_(partner),
        transports_(transports),
        canceller_(canceller),
        send_request_(std::move(send_request)) {}

  Result poll();

 private:
  struct ObservedFile {
    delivery::FileVersion version;
    /// When it was first seen with that version, on the steady clock.
    Millis since = 0;
    /// Its inbound task, once it is stored.
    TaskId task = 0;
    /// On the steady clock. A writer that opened the file just before the claim has until then to write.
    Millis removable_at = 0;
  };

  /// Returns the names of the stable files, oldest first.
  std::vector<std::string> observe_files(Result& result);
  void collect_file(const std::string& name, Result& result);
  /// Renames the file and stores it. If the server denies the rename, stores it and throws.
  void claim_file(const std::string& name, Result& result);
  /// Whether the server has the version in `files_`.
  bool is_unchanged(const std::string& name);
  /// Returns 0 if the file changed during the download.
  TaskId store_file(const std::string& name, const delivery::FileVersion& version);
  void store_chunks(DocumentChunker& content);
  void remove_file(const std::string& name, TaskId task);
  /// Returns the directory, with a new timeout for its next request.
  delivery::RemoteDirectory& prepare_directory();

  const Entity& partner_;
  const schema::PollT& settings_ = *partner_.partner->poll;
  const delivery::TransportContext& transports_;
  delivery::Canceller& canceller_;
  const RequestSender send_request_;
  std::map<std::string, ObservedFile> files_;
  /// These two are set during `poll`.
  std::optional<delivery::ConnectionContext> connection_;
  std::unique_ptr<delivery::RemoteDirectory> directory_;
};

}  // namespace waybill
