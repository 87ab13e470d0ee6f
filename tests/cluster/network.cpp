#include "tests/cluster/network.hpp"

#include <sched.h>
#include <unistd.h>

#include <fstream>

#include <fmt/format.h>

#include "tests/cluster/programs.hpp"

namespace waybill::test {
namespace {

void configure_network(Strings host, const std::string& script) {
  host.insert(host.end(), {"sh", "-ec", "PATH=$PATH:/usr/sbin; " + script});
  run_checked(host);
}

}  // namespace

std::string Network::find_unsupported_reason() {
  const std::string script =
      "PATH=$PATH:/usr/sbin; ip link add name hub type bridge; ip link add name port type veth peer name "
      "eth0; "
      "nft 'table bridge cut { chain forward { type filter hook forward priority 0; }; }'";
  const ProcessResult probe = run_process({{"unshare", "--map-root-user", "--net", "sh", "-ec", script}});
  return probe.exit_code ? "the probe failed: " + probe.err : "";
}

Network::Network(int hosts) {
  const auto user = ::geteuid();
  const auto group = ::getegid();
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNET)) {
    throw std::system_error(errno, std::generic_category(), "cannot make a user and a network namespace");
  }
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << fmt::format("0 {} 1", user);
  std::ofstream("/proc/self/gid_map") << fmt::format("0 {} 1", group);
  configure_network(
      {}, "ip link set lo up; ip link add name hub up type bridge; ip address add 10.77.0.1/24 dev hub");

  for (int host = 0; host < hosts; ++host) {
    const Process& namespace_process = namespace_processes_.emplace_back(
        ProcessOptions{{"unshare", "--net", "sh", "-c", "echo in; exec sleep 1d"}});
    BOOST_REQUIRE(wait_until([&] { return !namespace_process.read_stdout().empty(); }));
    configure_network(
        {}, fmt::format("ip link add name port{} up master hub type veth peer name eth0 netns {}", host,
                        namespace_process.pid()));
    configure_network(
        make_wrapper(host),
        fmt::format("ip link set lo up; ip link set eth0 up; ip address add {}/24 dev eth0", address(host)));
  }
}

Strings Network::make_wrapper(int host) const {
  return {"nsenter", "--net", "--target", std::to_string(namespace_processes_.at(host).pid())};
}

void Network::isolate(const std::vector<int>& hosts, std::optional<int> exempt_host) {
  Strings addresses;
  for (const int host : hosts) addresses.push_back(address(host));
  Strings reachable = addresses;
  if (exempt_host) reachable.push_back(address(*exempt_host));
  configure_network(
      {}, fmt::format("nft 'table bridge cut {{ chain forward {{ type filter hook forward priority 0; "
                      "ip saddr {{ {0} }} ip daddr != {{ {1} }} drop; "
                      "ip daddr {{ {0} }} ip saddr != {{ {1} }} drop; }}; }}'",
                      fmt::join(addresses, ", "), fmt::join(reachable, ", ")));
}

void Network::heal() { configure_network({}, "nft delete table bridge cut"); }

}  // namespace waybill::test
