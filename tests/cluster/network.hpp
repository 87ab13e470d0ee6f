// Hosts in network namespaces, connected by a bridge that can drop packets.
#pragma once

#include <deque>

#include "tests/support/process.hpp"

namespace waybill::test {

/// Permanently moves this process, which must be single-threaded, into a new network namespace. This needs no
/// privileges and disconnects the process from the machine's network. The process can always reach every
/// host.
class Network {
 public:
  explicit Network(int hosts);
  /// Returns why this machine cannot create a Network, or an empty string.
  static std::string find_unsupported_reason();

  static std::string address(int host) { return "10.77.0." + std::to_string(10 + host); }
  /// Returns the command prefix that runs a program on `host`.
  Strings make_wrapper(int host) const;

  /// Drops all packets between `hosts` and the other hosts, except `exempt_host`.
  static void isolate(const std::vector<int>& hosts, std::optional<int> exempt_host = std::nullopt);
  static void heal();

 private:
  /// Each process keeps one host's namespace alive.
  std::deque<Process> namespace_processes_;
};

}  // namespace waybill::test
