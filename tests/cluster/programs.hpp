// External programs that the cluster tests run.
#pragma once

#include "tests/support/end_to_end.hpp"

namespace waybill::test {

/// Returns the command's stdout. Throws with its stderr if the exit code is not 0.
std::string run_checked(const Strings& command);

/// Returns one line per record, in kcat's `format`, ordered within each partition.
Strings read_topic(const std::string& brokers, const std::string& topic, const std::string& format);

/// Compares the views in `node`'s data directory with a replay of the journal topic. Returns the output of
/// `waybill verify`, and throws if it fails.
std::string verify_node(const Server& node, const std::string& brokers);

/// Writes key.pem and a self-signed certificate.pem for 127.0.0.1 to `directory`.
void make_certificate(const TempDirectory& directory);

/// A broker that a test may kill. Its topics persist across calls to `launch`.
class DedicatedBroker {
 public:
  /// `properties` override those of tools/kafka. `wrapper` is a command prefix, and must exec the program.
  explicit DedicatedBroker(const std::string& properties, Strings wrapper = {});

  void launch();
  void wait_until_ready();
  void kill() { process_.reset(); }

 private:
  TempDirectory state_;
  ProcessOptions process_options_;
  std::optional<Process> process_;
};

}  // namespace waybill::test
