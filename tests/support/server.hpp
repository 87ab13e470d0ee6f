// A `waybill serve` process in a temporary directory, with an administrator's API client. As a fixture:
//
//   BOOST_FIXTURE_TEST_CASE(job_succeeds, Server) {
//     const std::string id = submit(R"({"service":"report"})");
//     report(claim("report"), "success");
//     BOOST_TEST(get_history(id) == "Created Attempted Succeeded");
//   }
#pragma once

#include <memory>
#include <string>

#include "tests/support/api.hpp"
#include "tests/support/broker.hpp"
#include "tests/support/port.hpp"

namespace waybill::test {

struct ServerOptions {
  /// The contents of the TOML configuration file.
  std::string config = {};
  Strings arguments = {};
  /// In addition to WAYBILL_TOKEN and WAYBILL_SECRET.
  Environment environment = {};
  std::string node = "node-a";
  /// Passes `--allow-network 127.0.0.0/8`.
  bool allow_loopback = true;
  bool kafka = is_kafka_journal();
  /// If empty, a new prefix whose topics the destructor deletes. Pass another server's to join its cluster.
  std::string topic_prefix = {};
  /// A command prefix, such as `{"prlimit", "--fsize=1000000"}`, which must exec the program.
  Strings wrapper = {};
  /// If false, the test must call `start` or `launch`.
  bool start = true;
  std::string brokers = get_test_brokers();
  std::string host = "127.0.0.1";
  /// Precedes `config`. Several loops exercise the paths between threads, which two cores would not by
  /// default.
  std::string config_prefix = "threads = 3\n";
};

/// Must be started on the test's main thread. Prints the server's log if the test fails.
class Server : public Api {
 public:
  explicit Server(ServerOptions initial_options = {});
  ~Server();

  /// Starts the server, reusing its directory and port, and waits until it is ready. Throws if it exits.
  void start();
  /// Starts the server without waiting. To test a startup failure, call `launch().wait()`.
  Process& launch();
  void wait_until_ready();
  /// Sends SIGKILL and waits for the exit.
  void kill();
  /// Sends SIGTERM, waits for the exit, and returns the exit code.
  int stop();
  /// `kill`, then `start`.
  void restart();
  /// Send SIGSTOP and SIGCONT.
  void freeze();
  void thaw();

  Process& process() { return *process_; }
  /// Returns the stdout and stderr of all runs.
  std::string read_log() const;
  void print_log_if_failed() const;
  int port() const { return port_.number(); }
  /// host:port
  std::string address() const;
  /// A subdirectory of `directory`, which is the server's working directory.
  std::filesystem::path data_directory() const { return directory.path() / "waybill-data"; }
  /// The views of the default domain's shard, in a journal with the default number of shards.
  std::filesystem::path get_default_views_path() const;
  /// Deletes the views of every shard.
  void remove_views() const;
  /// Returns `--data` and, on Kafka, `--kafka` and `--topic-prefix`, for `serve`, `replay` or `verify`.
  Strings get_journal_arguments() const;

  TempDirectory directory;
  /// Changes take effect at the next start.
  ServerOptions options;

 private:
  ReservedPort port_;
  bool owns_topics_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  std::string previous_log_;
  std::unique_ptr<Process> process_;
};

}  // namespace waybill::test
