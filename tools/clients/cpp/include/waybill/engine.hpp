// Runs waybill inside this program, on the embedded journal. Link waybill::engine.
#pragma once

#include <filesystem>
#include <memory>

#include "waybill/handler.hpp"
#include "waybill/tasks.hpp"
#include "waybill/workflow.hpp"

namespace waybill {

struct EngineOptions {
  /// A data directory in the format of `waybill serve`. Only one process may have it open.
  std::filesystem::path data = "waybill-data";
  /// How long the destructor lets running handlers continue.
  std::chrono::milliseconds drain_grace{20'000};
};

class EmbeddedEngine final : public Tasks {
 public:
  /// Throws if the data directory cannot be used.
  explicit EmbeddedEngine(const EngineOptions& options = {});
  /// Stops dispatching and waits for the handlers. Queued tasks resume at the next start.
  ~EmbeddedEngine() override;

  /// Runs the jobs of `service` on `concurrency` threads. Call it before `start`.
  void handle(const std::string& service, Handler handler, unsigned concurrency = 1);
  void handle(const std::string& service, Workflow workflow, unsigned concurrency = 1);
  /// Aborts the attempts that a crash interrupted, and starts dispatching. Call it before any task operation.
  void start();

  std::vector<std::string> submit_all(std::span<const Job> jobs) override;

 private:
  std::string read_task_resource(const std::string& id, std::string_view part) override;
  std::string perform_task_action(const std::string& id, std::string_view action, bool force,
                                  std::string_view from_step) override;
  void perform_signal(const std::string& id, const std::string& body) override;
  std::string perform_erasure(const std::string& id, bool dry_run) override;

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
