// Runs `waybill serve` with default settings for the duration of one measurement.
#pragma once

#include <filesystem>
#include <string>
#include <thread>

#include "actors/executors/command/process.hpp"
#include "waybill/client.hpp"

namespace waybill::bench {

class TemporaryServer {
 public:
  /// Stores its data in a new directory under `parent`. Returns when the server is ready.
  explicit TemporaryServer(const std::filesystem::path& parent);
  ~TemporaryServer();

  const ClientOptions& address() const { return address_; }
  /// The total over all of the server's threads.
  std::chrono::nanoseconds get_cpu_time() const;

 private:
  struct TemporaryDirectory {
    explicit TemporaryDirectory(const std::filesystem::path& parent);
    ~TemporaryDirectory();
    std::string path;
  };

  TemporaryDirectory directory_;
  ClientOptions address_;
  Process process_;
  std::thread log_reader_;
};

}  // namespace waybill::bench
