// A private directory. It may contain payloads, so it is removed even if the command is interrupted.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/cli/stop_signals.hpp"

namespace waybill::cli {

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory() { remove(); }

  std::filesystem::path path() const { return path_; }
  /// For a caller that handles SIGTERM and SIGINT itself from now on, and then destroys this object.
  void release_stop_signals() { signals_.reset(); }

 private:
  void remove() const;

  std::string path_;
  std::optional<StopSignals> signals_;
};

}  // namespace waybill::cli
