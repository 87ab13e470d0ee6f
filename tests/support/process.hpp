// Child processes of a test. Each is killed when the thread that started it exits, even if the test is
// killed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.hpp"

namespace waybill::test {

using Strings = std::vector<std::string>;
/// Overrides the test's environment, from which WAYBILL_ variables are removed. An empty value unsets a
/// variable.
using Environment = std::map<std::string, std::string>;

struct ProcessOptions {
  /// The program, which is searched for in PATH, and its arguments.
  Strings command;
  Environment environment = {};
  /// If empty, the test's working directory.
  std::filesystem::path working_directory = {};
  std::string input = {};
};

struct ProcessResult {
  /// 128 + the signal number if a signal ended the process.
  int exit_code = 0;
  std::string out;
  std::string err;
};

class Process {
 public:
  explicit Process(const ProcessOptions& options);
  /// Kills the process and its process group.
  ~Process();

  int pid() const { return pid_; }
  bool is_running();
  void signal(int number);
  /// Returns the peak resident memory, or nullopt under a sanitizer, whose allocator retains freed memory.
  std::optional<std::size_t> get_peak_memory_mib() const;
  /// Waits for the process to exit. Throws on timeout.
  ProcessResult wait();
  /// Return the output so far.
  std::string read_stdout() const;
  std::string read_stderr() const;

 private:
  TempDirectory streams_;
  int pid_;
  std::optional<int> exit_code_;
};

inline ProcessResult run_process(const ProcessOptions& options) { return Process(options).wait(); }

/// Returns WAYBILL_BIN if it is set, and otherwise this build's `waybill`.
std::string get_waybill_path();

}  // namespace waybill::test
