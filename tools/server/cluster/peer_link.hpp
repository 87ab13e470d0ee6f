// Sends POST requests to other nodes over persistent connections, on its own thread.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "events/support/time.hpp"

namespace waybill::cluster {

/// Thread-safe. It never sends a request twice.
class PeerLink {
 public:
  struct Outcome {
    /// False if the other node cannot have received the request.
    bool was_sent = false;
    bool is_cancelled = false;
    /// 0 if there was no response; `body` is then the error message.
    long status = 0;
    std::string body;
  };

  struct Post {
    /// Identifies the request for `cancel`.
    std::uint64_t id;
    std::string url;
    std::string header;
    std::string body;
    Millis timeout_ms;
    /// Called on the link's thread, unless the link is destroyed first.
    std::function<void(Outcome)> done;
  };

  /// Trusts the system's certificate authorities, and the certificates in `ca_file` unless that is empty.
  explicit PeerLink(std::filesystem::path ca_file);
  ~PeerLink();

  void post(Post post);
  void cancel(std::uint64_t id);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill::cluster
