#include "tools/benchmarks/temporary_server.hpp"

#include <cstdlib>
#include <ctime>
#include <system_error>

#include "tools/clients/cpp/core/api_client.hpp"

namespace waybill::bench {

TemporaryServer::TemporaryDirectory::TemporaryDirectory(const std::filesystem::path& parent)
    : path(parent / "waybill-bench-XXXXXX") {
  if (!mkdtemp(path.data()))
    throw std::system_error(errno, std::generic_category(),
                            "cannot create a directory in " + parent.string());
}

TemporaryServer::TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

TemporaryServer::TemporaryServer(const std::filesystem::path& parent)
    : directory_(parent), address_{.token = client::generate_random_key(), .domain = "default"} {
  process_.launch({std::filesystem::read_symlink("/proc/self/exe"), "serve", "--data", directory_.path,
                   "--listen", "127.0.0.1:0", "--allow-network", "127.0.0.1/32"},
                  {"WAYBILL_TOKEN=" + address_.token}, "", 0);
  std::string output, log;
  const Process::Listener listener{[&](std::string_view bytes) { output += bytes; },
                                   [&](std::string_view bytes) { log += bytes; }};
  while (!output.contains('\n') || !process_.id()) {
    if (!process_.poll_output(listener, -1)) throw std::runtime_error("the server did not start: " + log);
  }
  output.resize(output.find('\n'));
  address_.url = output.substr(output.find("http://"));
  // A full pipe would stall the server.
  log_reader_ = std::thread([this] {
    const auto ignore = [](std::string_view) {};
    while (process_.poll_output({ignore, ignore}, -1)) continue;
  });
}

TemporaryServer::~TemporaryServer() {
  process_.kill();
  log_reader_.join();
}

std::chrono::nanoseconds TemporaryServer::get_cpu_time() const {
  clockid_t clock{};
  timespec cpu_time{};
  if (clock_getcpuclockid(process_.id(), &clock) != 0 || clock_gettime(clock, &cpu_time) != 0)
    throw std::runtime_error("the temporary server has exited");
  return std::chrono::seconds(cpu_time.tv_sec) + std::chrono::nanoseconds(cpu_time.tv_nsec);
}

}  // namespace waybill::bench
