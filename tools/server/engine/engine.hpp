// Wires together a node without its HTTP API: journal, views, shards and executors.
#pragma once

#include <functional>
#include <memory>

#include "actors/node/node.hpp"
#include "events/account/permissions.hpp"
#include "tools/server/engine/engine_settings.hpp"
#include "tools/server/engine/shard_access.hpp"

namespace boost::asio {
class io_context;
}

namespace waybill {

class JobThreads;
class SourceConsumers;
class ThreadPool;

class Engine {
 public:
  /// Opens the data directory and the journal. Throws, naming the cause, if it cannot.
  explicit Engine(EngineSettings settings, const Clock& clock = system_clock());
  ~Engine();

  /// Runs the main loop on the calling thread until `stop` has finished, and calls `ready` on it after
  /// replay. Throws, naming the cause, if the Kafka journal fails permanently.
  void run(std::function<void()> ready);
  /// Thread-safe. Drains the node and calls `drained` on the main loop; `run` then returns.
  void stop(std::function<void()> drained = {});

  /// Registers `executor` to run the jobs of `service`, `concurrency` at a time. Call it before `run`.
  void run_service(const std::string& service, std::uint32_t concurrency, std::unique_ptr<Executor> executor);
  /// Thread-safe. Replaces the services of the configuration file, and then calls `done` on the main loop.
  /// Running attempts continue. Throws, and changes nothing, if they conflict with a stored service.
  void reload_services(ServiceMap services, std::function<void()> done);
  /// Stops the services' executors, and waits for them. Call it after `run` has returned.
  void stop_executors();
  /// Adds a listener for stored commits, called on the journal's thread. Call it before `run`.
  void add_commit_listener(std::function<void(const CommitPtr&)> listener);

  /// With the defaults filled in.
  const EngineSettings& settings() const;
  const CommandDomains& command_domains() const;
  const Clock& clock() const;
  ShardAccess get_shard_access();
  /// What the loops run on. The main loop's comes first.
  std::vector<boost::asio::io_context*> list_io_contexts();
  Node& node();
  Views& views();
  /// For blocking work. The engine's destructor waits for it first.
  JobThreads& background_jobs();
  const SourceConsumers& sources() const;
  /// For the cryptography of inbound AS2 messages.
  ThreadPool& as2_threads();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
