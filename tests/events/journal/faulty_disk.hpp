// A SQLite VFS that can fail any write or sync, and simulates the file contents after a power loss.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

namespace waybill::test {

/// It is SQLite's default VFS for its lifetime. It must outlive the connections that are opened meanwhile.
class FaultyDisk {
 public:
  /// Called before each write, truncation and sync in the directory, numbered from 1. Returns the SQLite
  /// error to inject, or 0.
  using Fault = std::function<int(int operation, bool is_sync)>;

  /// Marks the directory's current contents as durable.
  FaultyDisk(const std::filesystem::path& directory, Fault fault);
  ~FaultyDisk();

  /// By name, the files after a power loss now: each sector that was not synced may or may not be there.
  std::map<std::string, std::string> simulate_power_loss(std::mt19937& random);

 private:
  struct Hooks;
  struct Write {
    std::size_t offset;
    /// Empty for a truncation.
    std::string bytes;
  };
  struct File {
    std::string durable;
    std::vector<Write> unsynced;
  };

  static void apply(const Write& write, std::string& file);

  const std::filesystem::path directory_;
  const Fault fault_;
  std::recursive_mutex mutex_;
  int operation_count_ = 0;
  bool wrote_zero_fill_ = false;
  std::map<std::string, File> files_;
  std::map<const void*, std::string> open_names_;
};

}  // namespace waybill::test
